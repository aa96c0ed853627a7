"""Classifiers made of trees."""
