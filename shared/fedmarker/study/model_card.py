"""What a model file says of its own training."""

from fedmarker.federation.wire import Message
from fedmarker.study.results import PrivacyStatement


class ModelCard(Message):
    study: str
    plan_hash: str
    version: str
    synthetic: bool
    outcomes: tuple[str, ...]
    training_sites: tuple[str, ...]
    steps: tuple[str, ...]
    cv_auc: float | None
    external_auc: float | None
    privacy: PrivacyStatement | None = None
    intended_use: str = "Research use only. Not a medical device."
