"""`fedmarker predict`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedmarker.errors import FedmarkerError


def predict(
    model: Annotated[Path, Argument(help="A .fedmarker file from a run's models folder.")],
    data: Annotated[Path | None, Option(help="A patient table, or a folder of sites.")] = None,
    out: Annotated[Path | None, Option(help="The CSV file to write the scores to.")] = None,
    image: Annotated[Path | None, Option(help="One patient's scan.")] = None,
    mask: Annotated[Path | None, Option(help="Its tumour mask.")] = None,
    roi: Annotated[str | None, Option(help="The name or label of the ROI, among several.")] = None,
    site: Annotated[str | None, Option(help="The site that the patients are from.")] = None,
    site_dir: Annotated[
        Path, Option(help="The folder of a site that validated the model.")
    ] = Path(),
    explain: Annotated[
        Path | None, Option(help="A folder for pictures of what each score rests on.")
    ] = None,
    background: Annotated[
        Path | None,
        Option(help="The patients whom an explanation compares with. By default those of --data."),
    ] = None,
) -> None:
    """Score patients with a trained model, offline."""
    from fedmarker.files import default_cache
    from fedmarker.imaging.case import CaseFiles
    from fedmarker.study.model_file import ModelFile
    from fedmarker.tables.export import write_csv
    from fedmarker_client.prediction import case_scorer, score_rows, table_scorers

    loaded = ModelFile.read(model)
    # A simulation keeps its sites' folders beside its models.
    homes = [site_dir, *sorted(model.resolve().parent.parent.glob("sites/*"))]
    header = ["patient_id", *loaded.score_names()]
    if out and out.is_file() and not _holds_scores(out):
        raise FedmarkerError(f"{out} exists and is not a file of scores. Name another as --out.")
    if background and not explain:
        raise FedmarkerError("--background is for explanations. Add --explain DIR, or drop it.")
    if data and out and not image and not mask:
        sites = table_scorers(loaded, data, site=site, homes=homes, cache=default_cache())
        rows, scorers = [], []
        for ids, scorer in sites:
            rows += score_rows(ids, scorer)
            scorers += [scorer] if explain else []
        write_csv(out, header, rows)
    elif image and mask and not data:
        files = CaseFiles(image, mask, roi)
        scorer = case_scorer(loaded, files, site=site, homes=homes, cache=default_cache())
        scorers = [scorer]
        (row,) = score_rows(scorer.ids, scorer)
        for name, value in zip(header[1:], row[1:], strict=True):
            print(f"{name}: {value}")
        if out:
            write_csv(out, header, [row])
    else:
        raise FedmarkerError("Give either --data and --out, or --image and --mask.")
    if explain:
        from fedmarker_client.explain.writing import write_explanations

        others = scorers if sum(len(scorer.ids) for scorer in scorers) > 1 else []
        if background:
            sites = table_scorers(loaded, background, site=site, homes=homes, cache=default_cache())
            others = [scorer for _, scorer in sites if scorer.ids]
            if not others:
                raise FedmarkerError(
                    f"No patient of {background} has a score. Give other patients."
                )
        write_explanations(explain, scorers, others)


def _holds_scores(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(2**16)
    return not header or bool(re.fullmatch(rb'(\xef\xbb\xbf)?patient_id,"?score.*\s*', header))
