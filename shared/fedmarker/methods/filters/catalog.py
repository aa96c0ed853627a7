"""Their names in a study file."""

from fedmarker.methods.method import Method
from fedmarker.methods.mrmr import Mrmr

FILTERS: dict[str, type[Method]] = {"mrmr": Mrmr}
