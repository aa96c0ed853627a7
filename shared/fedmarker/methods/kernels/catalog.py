"""Their names in a study file."""

from fedmarker.methods.classifier import Classifier

KERNELS: dict[str, type[Classifier]] = {}
