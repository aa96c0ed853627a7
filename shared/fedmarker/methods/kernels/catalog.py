"""Their names in a study file."""

from fedmarker.methods.classifier import Classifier
from fedmarker.methods.kernels.gaussian_process import GaussianProcess
from fedmarker.methods.kernels.knn import Knn
from fedmarker.methods.kernels.naive_bayes import NaiveBayes
from fedmarker.methods.kernels.qda import Qda
from fedmarker.methods.kernels.rbf_svm import RbfSvm

KERNELS: dict[str, type[Classifier]] = {
    "naive_bayes": NaiveBayes,
    "qda": Qda,
    "knn": Knn,
    "rbf_svm": RbfSvm,
    "gaussian_process": GaussianProcess,
}
