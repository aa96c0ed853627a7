"""The pooled peers of `linear_svm` and `mlp`, for pooled_classifiers.py."""

from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

PEERS = {
    "linear_svm": lambda seed: LinearSVC(max_iter=100_000, random_state=seed),
    "mlp": lambda seed: MLPClassifier(
        (16,),
        activation="tanh",
        alpha=1.0,
        learning_rate_init=0.02,
        max_iter=40,
        batch_size=10_000,
        n_iter_no_change=40,
        random_state=seed,
    ),
}
