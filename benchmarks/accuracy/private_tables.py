"""AUC against epsilon for table and radiomics models, at the default settings.

Each run has 5-fold cross-validation, so its epsilon covers six fits. Noise is never seeded.
"""

import os
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fedmarker.federation.rounds import Rounds
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from fedmarker_simulation.sites import set_up_sites

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
EPSILONS = (1, 3, 8, None)
REPEATS = 10
HEART = {
    "age": (20, 90),
    "sex": (0, 1),
    "cp": (1, 4),
    "trestbps": (80, 200),
    "chol": (0, 600),
    "fbs": (0, 1),
    "restecg": (0, 2),
    "thalach": (60, 210),
    "exang": (0, 1),
    "oldpeak": (-2, 6),
}
STUDIES: dict[str, dict[str, Any]] = {
    "heart": {
        "sites": {"train": ["cleveland", "hungarian", "switzerland"], "validate": ["va"]},
        "outcome": {"column": "disease", "positive": 1},
        "columns": {name: {"bounds": bounds} for name, bounds in HEART.items()},
    },
    "lidc": {
        "sites": {"train": ["ge", "philips"], "validate": ["siemens"]},
        "outcome": {"column": "malignant", "positive": 1},
    },
}
INPUTS = {"heart": {"columns": list(HEART)}, "lidc": {"radiomics": "original"}}


def measure(data: str, classifier: str, epsilon: float | None) -> str:
    privacy = epsilon and {"epsilon": epsilon}
    model = {"inputs": INPUTS[data], "classifier": classifier, "privacy": privacy}
    models = {f"run {index}": model for index in range(REPEATS if epsilon else 1)}
    plan = Plan.model_validate({"name": data, **STUDIES[data], "models": models})
    with TemporaryDirectory() as folder:
        homes = set_up_sites(plan, DATA / data / "patients.csv", Path(folder))
        results = run_study(plan, Rounds(EmbeddedTransport(homes), plan.hash, "0" * 32)).results
    text = f"{data}, {classifier}, epsilon {epsilon}: {results.rounds} rounds"
    for where in ("cv", "external"):
        aucs = [getattr(run, where).auc for run in results.models.values()]
        text += f", {where} {statistics.mean(aucs):.3f} ({min(aucs):.3f} to {max(aucs):.3f})"
    return text


if __name__ == "__main__":
    for data in STUDIES:
        for classifier in ("logistic", "mlp"):
            for epsilon in EPSILONS:
                print(measure(data, classifier, epsilon), flush=True)
