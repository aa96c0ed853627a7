"""The sections of the report. Each gives its words, tables and figures, in order."""
