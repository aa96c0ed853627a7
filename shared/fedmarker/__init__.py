"""Federated imaging biomarkers: what both hospitals and the coordinator use."""

__version__ = "0.2.0"
