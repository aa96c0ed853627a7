"""What names one run of a recipe. The commands import this, so it loads nothing."""

from enum import StrEnum


class RecipeName(StrEnum):
    liver_pd1 = "liver-pd1"
    bladder_pdl1 = "bladder-pdl1"
    liver_pd1_ultrasound = "liver-pd1-ultrasound"
    lung_egfr_pdl1 = "lung-egfr-pdl1"
    lung_response = "lung-response"


class SetUp(StrEnum):
    federated = "federated"
    paper = "paper"


class Scale(StrEnum):
    tiny = "tiny"
    reduced = "reduced"
    full = "full"
