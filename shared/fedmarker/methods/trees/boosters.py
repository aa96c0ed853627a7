"""XGBoost and LightGBM, with the option names and defaults of their scikit-learn classes."""

import json
import re
from typing import Any

import numpy as np
from pydantic import Field

from fedmarker.methods.trees.boosting import Boosting, Splits
from fedmarker.methods.trees.growing import Nodes, Sample
from fedmarker.methods.view import Floats

_LIGHTGBM_ROWS = re.compile(r"^(?:split_feature|threshold|left_child|right_child)=(.*)$", re.M)


class XGBoost(Boosting):
    learning_rate: float = Field(0.3, gt=0, le=10)
    max_depth: int = Field(6, ge=1, le=30)
    min_child_weight: float = Field(1.0, ge=0, le=1e9)
    gamma: float = Field(0.0, ge=0, le=1e9)
    reg_lambda: float = Field(1.0, ge=0, le=1e9)
    colsample_bytree: float = Field(1.0, gt=0, le=1)

    def splits(self, sample: Sample, weights: Floats, count: int) -> Splits:
        import xgboost

        settings = self.model_dump(exclude={"n_estimators", "rounds", "class_weight"})
        settings |= {"random_state": sample.seed, "nthread": 1, "objective": "binary:logistic"}
        # Given a base score, it does not estimate one that the margins would override.
        settings |= {"base_score": 0.5}
        if sample.classes > 2:
            settings |= {"objective": "multi:softprob", "num_class": sample.classes}
        rows = xgboost.DMatrix(
            sample.codes, sample.frame.labels, weight=weights, base_margin=sample.margins, nthread=1
        )
        booster = xgboost.Booster(settings, [rows])
        for stage in range(count):
            booster.update(rows, stage)
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees = map(_from_xgboost, model["trees"])
        return lambda _: next(trees, None)

    def curvature(self, classes: int) -> float:
        return 2.0

    def steps(self, gradients: Floats, hessians: Floats) -> Floats:
        if len(hessians) == 1 and hessians[0] < self.min_child_weight:
            return np.zeros(1)
        return super().steps(gradients, hessians + self.reg_lambda)

    def describe(self) -> str:
        return f"XGBoost, {self.n_estimators} stages of depth {self.max_depth}"


def _from_xgboost(tree: dict[str, Any]) -> Nodes:
    fields = ("left_children", "right_children", "split_indices", "split_conditions")
    nodes = np.array([tree[field] for field in fields], float)
    nodes[3] = np.ceil(nodes[3]) - 1  # it sends left what is below the condition
    return nodes.astype(np.int64)


class LightGBM(Boosting):
    num_leaves: int = Field(31, ge=2, le=4096)
    max_depth: int = Field(-1, ge=-1, le=1000)
    min_child_samples: int = Field(20, ge=1, le=10**6)
    reg_lambda: float = Field(0.0, ge=0, le=1e9)
    colsample_bytree: float = Field(1.0, gt=0, le=1)

    def splits(self, sample: Sample, weights: Floats, count: int) -> Splits:
        import lightgbm

        settings = self.model_dump(exclude={"n_estimators", "rounds", "class_weight"})
        settings |= {
            "random_state": sample.seed,
            "min_child_samples": sample.leaf_size(self.min_child_samples),
            "objective": "binary",
            "metric": "none",
            "num_threads": 1,
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,  # or it chooses by timing both ways
        }
        if sample.classes > 2:
            settings |= {"objective": "multiclass", "num_class": sample.classes}
        rows = lightgbm.Dataset(
            sample.codes.astype(np.float32),
            sample.frame.labels.astype(np.float32),
            weight=weights,
            init_score=sample.margins.ravel(order="F"),
            params=settings,
        )
        booster = lightgbm.Booster(settings, rows)
        for _ in range(count):
            if booster.update():
                break
        lines = _LIGHTGBM_ROWS.findall(booster.model_to_string())
        trees = (_from_lightgbm(lines[start : start + 4]) for start in range(0, len(lines), 4))
        return lambda _: next(trees, None)

    def steps(self, gradients: Floats, hessians: Floats) -> Floats:
        if len(hessians) == 1:
            return np.zeros(1)
        return super().steps(gradients, hessians + self.reg_lambda)

    def describe(self) -> str:
        return f"LightGBM, {self.n_estimators} stages of up to {self.num_leaves} leaves"


def _from_lightgbm(lines: list[str]) -> Nodes:
    """It lists splits alone, and a negative child is a leaf. One last node stands for them all."""
    columns, cuts, left, right = ([*line.split(), "-1"] for line in lines)
    nodes: Nodes = np.floor(np.array([left, right, columns, cuts], float)).astype(np.int64)
    children = nodes[:2, :-1]
    children[children < 0] = len(left) - 1
    return nodes
