"""Selectors that rank the columns by a statistic."""
