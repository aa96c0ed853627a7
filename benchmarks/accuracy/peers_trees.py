"""The tree models' pooled peers, with the same options and leaves of the default `min_cell`."""

from lightgbm import LGBMClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

LEAF = {"min_samples_leaf": 3}

PEERS = {
    "decision_tree": lambda seed: DecisionTreeClassifier(max_depth=12, random_state=seed, **LEAF),
    "random_forest": lambda seed: RandomForestClassifier(random_state=seed, **LEAF),
    "extra_trees": lambda seed: ExtraTreesClassifier(random_state=seed, **LEAF),
    "adaboost": lambda seed: AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=1, **LEAF), random_state=seed
    ),
    "gradient_boosting": lambda seed: GradientBoostingClassifier(random_state=seed, **LEAF),
    "xgboost": lambda seed: XGBClassifier(random_state=seed, n_jobs=1),
    "lightgbm": lambda seed: LGBMClassifier(random_state=seed, n_jobs=1, verbosity=-1),
}
