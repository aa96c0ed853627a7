"""scikit-learn's compiled tree builder, without the estimators' checks, which take most time.

These modules of scikit-learn are private. Tests hold the trees to its public estimators'.
"""

from functools import partial
from typing import Literal

import numpy as np

from fedmarker.methods.trees.growing import Nodes, Sample
from fedmarker.methods.view import Floats

_LARGEST = np.iinfo(np.int32).max


class Cart:
    def __init__(
        self,
        sample: Sample,
        criterion: Literal["gini", "entropy", "squared_error"],
        *,
        max_depth: int | None,
        min_samples_leaf: int,
        max_features: int | None = None,
        splitter: Literal["best", "random"] = "best",
    ) -> None:
        from sklearn.tree import _classes, _tree

        self.random = np.random.RandomState(sample.seed)
        self._values = sample.codes.astype(np.float32)
        rows, columns = sample.codes.shape
        if criterion == "squared_error":
            classes = np.ones(1, np.intp)
            impurity = _classes.CRITERIA_REG[criterion](1, rows)
        else:
            classes = np.array([sample.classes], np.intp)
            impurity = _classes.CRITERIA_CLF[criterion](1, classes)
        least = sample.leaf_size(min_samples_leaf)
        splits = _classes.DENSE_SPLITTERS[splitter](
            impurity, max_features or columns, least, 0.0, self.random, None
        )
        depth = max_depth or _LARGEST
        self._builder = _tree.DepthFirstTreeBuilder(splits, 2 * least, least, 0.0, depth, 0.0)
        self._new_tree = partial(_tree.Tree, columns, classes, 1)

    def seeds(self, count: int) -> list[int]:
        """Those that scikit-learn's ensembles give their trees."""
        seeds: list[int] = self.random.randint(_LARGEST, size=count).tolist()
        return seeds

    def grow(self, targets: Floats, weights: Floats, seed: int | None = None) -> Nodes:
        if seed is not None:
            self.random.seed(seed)
        tree = self._new_tree()
        self._builder.build(tree, self._values, np.ascontiguousarray(targets)[:, None], weights)
        nodes = tree.__getstate__()["nodes"]
        fields = ("left_child", "right_child", "feature", "threshold")
        return np.array([nodes[field] for field in fields]).astype(np.int64)
