"""In `results.json`: where a model that the study did not train comes from."""

from pydantic import BaseModel


class Origin(BaseModel):
    """From the model file's card. The study only validated the model, so its `cv` is null."""

    sha256: str
    """Of the file."""
    study: str
    plan_hash: str
    version: str
    synthetic: bool
    """Whether it was trained on made-up patients."""
    training_sites: list[str]
    outcomes: dict[str, str]
    """By this study's name for each: the outcome that it was trained for, in plain words."""
    epsilon: float | None
    """What its training spent, if it is private. Validation spends none."""
    not_external: list[str]
    """This study's sites that have a training site's name. Their figures may be optimistic."""

    def describe(self) -> str:
        text = (
            f"Not trained here, but in the study {self.study}, at {', '.join(self.training_sites)}"
            f"{', on synthetic patients' * self.synthetic}."
        )
        if self.not_external:
            text += f" Not external, having trained it: {', '.join(self.not_external)}."
        return text
