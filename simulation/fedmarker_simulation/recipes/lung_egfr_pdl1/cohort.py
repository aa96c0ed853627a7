"""Synthetic lung tumours, each with a record and a report, and with gaps in their test results."""

from pathlib import Path

import numpy as np

from fedmarker_simulation.phantoms.hospitals import Hospital
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.tumour import grow_tumour
from fedmarker_simulation.recipes.lung_egfr_pdl1.assays import Assays, all_assays, true_status
from fedmarker_simulation.recipes.lung_egfr_pdl1.reports import write_report
from fedmarker_simulation.recipes.names import Scale, SetUp

# The planted signal, in SDs of each trait.
_GROUND_GLASS_SD = 1.2
_SIZE_SD = {"wild type": 0.0, "19Del": -0.8, "L858R": 0.0, "other": 0.8}
_HETEROGENEITY_SD = {"negative": -0.5, "low": 0.5, "high": 1.5}

_TURNS = {SetUp.federated: ("north", "east", "north", "south", "west"), SetUp.paper: ("north",)}
_TPS = {"negative": (0,), "low": (1, 5, 10, 20, 30, 40), "high": (50, 60, 70, 80, 90, 100)}
_LABELLED_REPORTS = 0.5


def assays_by_site(scale: Scale, set_up: SetUp) -> dict[str, list[Assays]]:
    turns, sites = _TURNS[set_up], dict[str, list[Assays]]()
    for number, assays in enumerate(all_assays(scale)):
        sites.setdefault(turns[number % len(turns)], []).append(assays)
    return sites


def write_cohort(folder: Path, scale: Scale, set_up: SetUp) -> None:
    sites = assays_by_site(scale, set_up)
    hospitals = [
        Hospital(name=name, patients=len(own), prevalence=sum(map(_mutant, own)) / len(own))
        for name, own in sites.items()
    ]

    def shuffled(rng: np.random.Generator, hospital: Hospital) -> list[Assays]:
        return [sites[hospital.name][row] for row in rng.permutation(hospital.patients)]

    write_sites(folder, hospitals, _draw, seed=0, labels=shuffled)


def _mutant(assays: Assays) -> bool:
    return assays.egfr not in (None, "wild type")


def _draw(rng: np.random.Generator, hospital: Hospital, assays: Assays) -> Phantom:
    egfr, pdl1 = true_status(rng, assays)
    mutant = egfr != "wild type"
    record = _record(rng, mutant=mutant)
    tumour = grow_tumour(
        rng,
        heterogeneity=rng.normal(_HETEROGENEITY_SD[pdl1]),
        pixel_mm=hospital.scanner.pixel_mm,
        radius_mm=8 * np.exp(0.22 * _SIZE_SD[egfr]),
        field_mm=34,
    ).in_phase(
        tumour_hu=-150 - 80 * rng.normal(_GROUND_GLASS_SD * mutant),
        around_hu=rng.normal(-830 - 30 * (record["smoking"] == "current or former"), 30),
        texture=5,
    )
    image, mask = hospital.scanner.scan(tumour, rng)

    findings = {
        "pleural_traction": rng.random() < (0.6 if mutant else 0.3),
        "enlarged_nodes": rng.random() < (0.3 if pdl1 == "negative" else 0.6),
    }
    labelled = rng.random() < _LABELLED_REPORTS
    tested = [name for name, result in zip(("EGFR", "PD-L1"), assays, strict=True) if result]
    columns = {
        "tested": "both" if len(tested) == 2 else next(iter(tested), None),
        "egfr": "mutant" if _mutant(assays) else assays.egfr,
        "egfr_subtype": egfr if _mutant(assays) else None,
        "tps": int(rng.choice(_TPS[pdl1])) if assays.pdl1 else None,
        **record,
        "report": write_report(rng, findings),
        **{name: ("yes" if has else "no") if labelled else None for name, has in findings.items()},
    }
    return Phantom(columns=columns, images={"image": image, "mask": mask})


def _record(rng: np.random.Generator, *, mutant: bool) -> dict[str, str | float | None]:
    """Over all patients, the shares are about those of the paper's Table 1."""

    def pick(shares: dict[str, float], unknown: float = 0) -> str | None:
        return None if rng.random() < unknown else str(rng.choice([*shares], p=[*shares.values()]))

    male = rng.random() < (0.42 if mutant else 0.73)
    smokes = 0.70 if male else 0.09
    histology = (0.90, 0.05, 0.05) if mutant else (0.57, 0.33, 0.10)
    return {
        "age": round(np.clip(rng.normal(59.3, 10), 25, 90)),
        "sex": "male" if male else "female",
        "smoking": pick({"current or former": smokes, "never": 1 - smokes}, unknown=0.065),
        "family_history": pick({"yes": 0.07, "no": 0.93}, unknown=0.056),
        "histology": pick(dict(zip(("LUAD", "LUSC", "other"), histology, strict=True))),
        "stage": pick({"I": 0.31, "II": 0.08, "III": 0.20, "IV": 0.41}, unknown=0.047),
    }
