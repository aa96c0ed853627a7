import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight

from fedmarker.methods.classifier import as_scores
from fedmarker.methods.mlp import Mlp
from fedmarker.methods.perceptron import Perceptron
from tests.methods.test_linear_classes import graded, plan
from tests.privacy.support import patients
from tests.support import inputs, run, transform


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("activation", "classes", "class_weight"),
    [
        ("relu", 2, None),
        ("tanh", 2, "balanced"),
        ("logistic", 3, None),
        ("identity", 4, "balanced"),
    ],
)
def test_equals_scikit_learn_on_the_pooled_rows_from_the_same_start(
    activation, classes, class_weight
):
    options = {
        "hidden_layer_sizes": (5, 3),
        "activation": activation,
        "alpha": 0.5,
        "learning_rate_init": 0.03,
        "max_iter": 12,
    }
    table = graded(classes)
    written = Mlp(**options, class_weight=class_weight).model_dump(mode="json")
    study = run(plan({"classifier": {"mlp": written}}, classes), table)
    layers = iter(Mlp(**options).first_layers(8, classes))
    reference = MLPClassifier(**options, batch_size=len(table), n_iter_no_change=99)
    reference._init_coef = lambda *_: ((layer := next(layers))[1:], layer[0])
    rows = scale(inputs(study, table))
    reference.fit(rows, table.y, compute_sample_weight(class_weight, table.y))
    expected = as_scores(reference.predict_proba(rows))
    np.testing.assert_allclose(transform(study, table), expected, atol=1e-8)


def test_the_clipped_sum_is_that_of_a_loop_over_patients():
    rng = np.random.default_rng(0)
    frame = patients(rng.normal(size=(30, 4)), rng.integers(0, 2, 30))
    network = Perceptron(weights=rng.normal(size=26), hidden=(3, 2), activation="tanh")
    each = np.array([network.gradient(frame.take(row)) for row in np.eye(30, dtype=bool)])
    norms = np.linalg.norm(each, axis=1)
    radius = np.median(norms)
    np.testing.assert_allclose(
        network.gradient(frame, radius), np.minimum(1, radius / norms) @ each
    )
