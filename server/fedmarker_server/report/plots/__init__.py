"""Figures, each drawn from plain numbers and names."""
