"""The names that a study file can use. A new method is one file and one line here."""

from fedmarker.methods.combat import Combat
from fedmarker.methods.lasso import Lasso
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.methods.mlp import Mlp
from fedmarker.methods.mrmr import Mrmr

HARMONIZERS: dict[str, type[Method]] = {"combat": Combat}
SELECTORS: dict[str, type[Method]] = {"mrmr": Mrmr, "lasso": Lasso}
CLASSIFIERS: dict[str, type[Method]] = {"logistic": Logistic, "mlp": Mlp}
