import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from fedmarker.methods.mlp import Mlp
from fedmarker.methods.perceptron import Perceptron
from tests.privacy.support import patients
from tests.support import cohort, inputs, plan_for, run, transform


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_equals_scikit_learn_on_the_pooled_rows_from_the_same_start(activation):
    options = {
        "hidden_layer_sizes": (5, 3),
        "activation": activation,
        "alpha": 0.5,
        "learning_rate_init": 0.03,
        "max_iter": 12,
    }
    table = cohort(0)
    plan = plan_for({"classifier": {"mlp": Mlp(**options).model_dump(mode="json")}})
    study = run(plan | {"validation": "none"}, table)
    layers = iter(Mlp(**options).first_layers(8))
    reference = MLPClassifier(**options, batch_size=len(table), n_iter_no_change=99)
    reference._init_coef = lambda *_: ((layer := next(layers))[1:], layer[0])
    rows = scale(inputs(study, table))
    expected = reference.fit(rows, table.y).predict_proba(rows)[:, 1]
    np.testing.assert_allclose(transform(study, table)[:, 0], expected, atol=1e-8)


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
