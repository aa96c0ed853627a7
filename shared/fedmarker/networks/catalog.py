"""The networks that a study file can name. A new one is one file and one line here."""

from fedmarker.networks.architecture import Architecture

NETWORKS: dict[str, type[Architecture]] = {}
