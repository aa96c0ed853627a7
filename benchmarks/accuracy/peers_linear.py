"""The pooled libraries for `pooled_classifiers.py`, with fedmarker's default options."""

from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

PEERS = {
    "logistic": lambda seed: LogisticRegression(tol=1e-8, max_iter=1000),
    "mlp": lambda seed: MLPClassifier(
        (16,),
        "tanh",
        alpha=1.0,
        batch_size=10_000,
        learning_rate_init=0.02,
        max_iter=40,
        random_state=seed,
    ),
}
