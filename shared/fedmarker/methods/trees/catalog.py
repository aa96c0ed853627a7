"""Their names in a study file."""

from fedmarker.methods.classifier import Classifier
from fedmarker.methods.trees.adaboost import AdaBoost
from fedmarker.methods.trees.boosters import LightGBM, XGBoost
from fedmarker.methods.trees.boosting import GradientBoosting
from fedmarker.methods.trees.decision_tree import DecisionTree
from fedmarker.methods.trees.forests import ExtraTrees, RandomForest

TREES: dict[str, type[Classifier]] = {
    "decision_tree": DecisionTree,
    "random_forest": RandomForest,
    "extra_trees": ExtraTrees,
    "adaboost": AdaBoost,
    "gradient_boosting": GradientBoosting,
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
}
