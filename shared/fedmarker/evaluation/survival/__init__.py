"""Survival by predicted group: curves, the log-rank test, the hazard ratio and the C-index."""
