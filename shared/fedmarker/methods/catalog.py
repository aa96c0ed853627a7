"""The names that a study file can use. A new method is one file and one line here."""

from fedmarker.methods.balance import Smote
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.combat import Combat
from fedmarker.methods.filters.catalog import FILTERS
from fedmarker.methods.kernels.catalog import KERNELS
from fedmarker.methods.lasso import Lasso
from fedmarker.methods.linear_svm import LinearSvm
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.methods.mlp import Mlp
from fedmarker.methods.omp import Omp
from fedmarker.methods.rfa import Rfa
from fedmarker.methods.screen import Screen
from fedmarker.methods.trees.catalog import TREES

HARMONIZERS: dict[str, type[Method]] = {"combat": Combat}
SELECTORS: dict[str, type[Method]] = {
    **FILTERS,
    "lasso": Lasso,
    "omp": Omp,
    "rfa": Rfa,
    "screen": Screen,
}
RESAMPLERS: dict[str, type[Method]] = {"smote": Smote}
CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic": Logistic,
    "linear_svm": LinearSvm,
    "mlp": Mlp,
    **KERNELS,
    **TREES,
}
