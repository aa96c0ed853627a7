"""scikit-learn's classifiers, with the options that are fedmarker's defaults."""

from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC


class FixedProcess(GaussianProcessClassifier):
    def fit(self, x, y):
        self.kernel = RBF(x.shape[1] ** 0.5, "fixed")
        return super().fit(x, y)


PEERS = {
    "naive_bayes": lambda seed: GaussianNB(),
    "qda": lambda seed: QuadraticDiscriminantAnalysis(reg_param=0.1),
    "knn": lambda seed: KNeighborsClassifier(),
    "rbf_svm": lambda seed: SVC(),
    "gaussian_process": lambda seed: FixedProcess(),
}
