"""Networks on LIDC. The small ResTransNet also pooled, at each site alone, private and rebalanced.

GE and Philips train, and Siemens validates. Each fit is one process on one thread.
"""

import csv
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fedmarker.federation.rounds import Rounds
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker.study.results import ModelResults
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from fedmarker_simulation.sites import set_up_sites

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
SEEDS = (0, 1, 2)
LEAST_AUC, LARGEST_GAP, LONGEST_S = 0.80, 0.02, 300
BOTH = ["ge", "philips"]
LUNG = {"level": -600, "width": 1500}
ATTENTION = {
    "network": {"attention_cnn": {"pretrained": True}},
    "crop": {"window": LUNG, "size": 64, "spacing_mm": 0.1, "slices": 1}
    | {"equalise": True, "mask_dilation": 6},
    "training": {"rounds": 15, "optimizer": "adam", "learning_rate": 1e-4, "weight_decay": 1e-3},
}
DUAL = {
    "network": {"dual_resnet18": "small"},
    "crop": {"window": LUNG, "dims": 3, "size": 18, "spacing_mm": 2.0}
    | {"whole_scan": True, "interpolation": "spline"},
    "training": {"rounds": 60, "optimizer": "adam"},
}
VARIANTS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "federated": (BOTH, {}),
    "pooled": (["pooled"], {}),
    "ge": (["ge"], {}),
    "philips": (["philips"], {}),
    "oversample": (BOTH, {"training": {"imbalance": "oversample"}}),
    "reweight": (BOTH, {"training": {"imbalance": "reweight"}}),
    "penalty": (BOTH, {"training": {"imbalance": "oversample", "gradient_penalty": True}}),
    **{f"epsilon-{e}": (BOTH, {"privacy": {"epsilon": e}}) for e in (8, 3, 1)},
    "attention": (BOTH, ATTENTION),
    "dual": (BOTH, DUAL),
}


def fit(train: list[str], model: dict[str, Any], **study: Any) -> tuple[ModelResults, float]:
    import torch

    torch.set_num_threads(1)
    network = {
        "network": {"restransnet": {"preset": "small"}},
        "crop": {"window": LUNG, "spacing_mm": 1.0, "size": 32},
    }
    plan = Plan.model_validate(
        {
            "name": "nodules",
            "sites": {"train": train, "validate": ["siemens"]},
            "outcome": {"column": "malignant", "positive": 1},
            "validation": "none",
            "models": {"deep": network | model},
            **study,
        }
    )
    with TemporaryDirectory() as name:
        started = time.perf_counter()
        homes = set_up_sites(plan, write_table(Path(name), plan), Path(name) / "sites")
        results = run_study(plan, Rounds(EmbeddedTransport(homes), plan.hash, "0" * 32)).results
        return results.models["deep"], time.perf_counter() - started


def write_table(folder: Path, plan: Plan) -> Path:
    lidc = (DATA / "lidc").absolute()
    with (lidc / "patients.csv").open() as source, (folder / "patients.csv").open("w") as target:
        rows = csv.DictReader(source)
        table = csv.DictWriter(target, rows.fieldnames or [])
        table.writeheader()
        for row in rows:
            site = "pooled" if "pooled" in plan.sites.train and row["site"] in BOTH else row["site"]
            if site in plan.sites.all:
                paths = {column: lidc / row[column] for column in ("image", "mask")}
                table.writerow({**row, **paths, "site": site})
    return folder / "patients.csv"


def main(names: list[str]) -> bool:
    means, longest = {}, 0.0
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = {n: [pool.submit(fit, *VARIANTS[n], seed=seed) for seed in SEEDS] for n in names}
        for name, futures in jobs.items():
            results, seconds = zip(*(future.result() for future in futures), strict=True)
            aucs = [result.external.auc for result in results]
            means[name], longest = statistics.mean(aucs), max(longest, *seconds)
            each = ", ".join(f"{auc:.3f}" for auc in aucs)
            print(f"{name}: AUC {means[name]:.3f} ({each}), {max(seconds):.0f} s a fit", flush=True)
    gap = abs(means["federated"] - means["pooled"])
    return means["federated"] >= LEAST_AUC and gap <= LARGEST_GAP and longest <= LONGEST_S


if __name__ == "__main__":
    chosen = dict.fromkeys(["federated", "pooled", *(sys.argv[1:] or VARIANTS)])
    sys.exit(not main(list(chosen)))
