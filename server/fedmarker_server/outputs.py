"""What a finished run writes: the report, its figures and tables, the results and the models."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fedmarker.console import note
from fedmarker.evaluation.assessment import Study
from fedmarker.federation.wire import encode
from fedmarker.files import write_atomically
from fedmarker.study.model_file import SUFFIX
from fedmarker.study.results import Metrics, Results
from fedmarker_server.report.page import EXHIBITS, REPORT, write_report
from fedmarker_server.report.targets import counted


def write_outputs(study: Study, out: Path) -> None:
    """Another run's outputs in the same folder move to `earlier/N`."""
    trained = {name: m for name, m in study.models.items() if not study.results.models[name].origin}
    files = {out / "models" / f"{name}{SUFFIX}": encode(m) for name, m in trained.items()}
    with TemporaryDirectory() as draft:
        write_report(study.results, Path(draft))
        files |= {out / p.relative_to(draft): p.read_bytes() for p in Path(draft).rglob("*.*")}
    files[out / "results.json"] = study.results.model_dump_json(indent=2).encode()
    others = (path for pattern in (f"models/*{SUFFIX}", *EXHIBITS) for path in out.glob(pattern))
    present = {path for path in (*files, *others) if path.exists()}
    if any(path.read_bytes() != files.get(path) for path in present):
        earlier = next(p for n in count(1) if not (p := out / "earlier" / str(n)).exists())
        for path in present:
            target = earlier / path.relative_to(out)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        note(f"The earlier results in this folder have moved to {earlier}")
    for path, content in files.items():
        write_atomically(path, content)


def summary(results: Results, out: Path) -> str:
    lines = []
    for name, model in results.models.items():
        parts = {"internal": model.cv, "set-aside" if results.split else "external": model.external}
        figures = [f"{label} {_auc(metrics)}" for label, metrics in parts.items() if metrics]
        lines.append(f"{name}: {'; '.join(figures) or 'trained, not validated'}")
        if model.origin:
            lines.append(f"  {model.origin.describe()}")
        if search := model.search:
            best = search.candidates[search.winner]
            lines.append(f"  Chosen: {best.inputs}, {best.select}, {best.classifier}")
    for name, site in results.sites.items():
        if site.excluded:
            causes = ", ".join(f"{number} {cause}" for cause, number in site.excluded.items())
            lines.append(f"Excluded at {name}: {causes}")
    if results.split:
        lines.append("The sites are a simulated split of one cohort, so no figure is external.")
    return "\n".join([*lines, f"Report: {(out / REPORT).resolve()}"])


def _auc(metrics: Metrics) -> str:
    if metrics.auc is None or metrics.auc_ci is None:
        return "AUC withheld (too few patients of one class)"
    low, high = metrics.auc_ci
    return f"AUC {metrics.auc:.3f} ({low:.3f} to {high:.3f}, n = {counted(metrics)})"
