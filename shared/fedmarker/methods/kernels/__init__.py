"""Classifiers built on prototypes, or on each class's moments."""
