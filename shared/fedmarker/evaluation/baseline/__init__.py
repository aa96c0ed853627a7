"""The baseline table: who the patients are, by site, role and class."""
