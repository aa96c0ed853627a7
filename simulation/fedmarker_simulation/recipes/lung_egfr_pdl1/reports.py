"""Synthetic radiology reports."""

from collections.abc import Mapping

import numpy as np

# The last wording of each finding is not among the study's terms, as happens with real reports.
_WORDINGS = {
    "pleural_traction": (
        "pleural traction",
        "pleural tagging",
        "pleural indentation",
        "pleural retraction",
        "puckering of the adjacent pleura",
    ),
    "enlarged_nodes": (
        "mediastinal lymphadenopathy",
        "hilar lymphadenopathy",
        "a group of enlarged lymph nodes",
        "a chain of enlarged mediastinal nodes",
        "bulky nodal disease",
    ),
    "effusion": ("pleural effusion",),
    "calcification": ("calcification",),
}
_PRESENT = ("There is {}.", "The scan shows {}.", "{} is seen.")
_ABSENT = ("There is no sign of {}.", "No evidence of {}.", "{} is not seen.", "")
_LOBES = ("right upper", "middle", "right lower", "left upper", "left lower")
_INCIDENTAL_SHARE = 0.2


def write_report(rng: np.random.Generator, findings: Mapping[str, bool]) -> str:
    """A finding that is not given is drawn at random. An absent one may go unmentioned."""
    sentences = []
    for name, wordings in _WORDINGS.items():
        present = findings.get(name, rng.random() < _INCIDENTAL_SHARE)
        sentence = str(rng.choice(_PRESENT if present else _ABSENT))
        sentences.append(sentence.format(rng.choice(wordings)).capitalize())
    opening = f"A mass lies in the {rng.choice(_LOBES)} lobe."
    return " ".join([opening, *filter(None, rng.permutation(sentences))])
