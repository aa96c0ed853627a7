"""Their names in a study file."""

from fedmarker.methods.classifier import Classifier

TREES: dict[str, type[Classifier]] = {}
