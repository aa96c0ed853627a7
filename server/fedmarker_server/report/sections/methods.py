"""A methods section from what ran, the privacy statement, and what is needed to run it again."""

from collections.abc import Iterator, Sequence

from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Items, Row, Table, Text
from fedmarker_server.report.sections.answer import design
from fedmarker_server.report.targets import targets
from fedmarker_server.report.wording import count, listed, sentence


def methods(results: Results) -> Iterator[Block]:
    record, found = results.record, targets(results)
    text = (
        f"This federated study was run with fedmarker {results.version}; patients' records stayed "
        f"at their sites. {design(results)}"
    )
    if len(found) > 1:
        text += f" The further outcomes were {listed(target.words for target in found[1:])}."
    if any(model.cv for model in results.models.values()):
        text += (
            f" Internal validation was by {results.validation}, with every fitted step repeated "
            "without the held-out patients."
        )
    yield Text(text, lead="Design.")
    for radiomics in record.radiomics if record else ():
        yield Text(f"The study used {radiomics}.", lead="Radiomics.")
    for name, model in results.models.items():
        text = f"{model.origin.describe()} " if model.origin else ""
        text += f"Its inputs were {record.inputs[name]}. " if record else ""
        yield Text(
            f"{text}Its steps, in order: {sentence('; '.join(model.steps))}", lead=f"Model {name}."
        )
    yield Text(" ".join(_statistics(results)), lead="Statistics.")
    rows = [("Plan, SHA-256", results.plan_hash), ("Rounds", str(results.rounds))]
    rows += [("Seed", str(record.seed))] if record else []
    for name, model in results.models.items():
        rows += [(f"File of {name}, SHA-256", model.origin.sha256)] if model.origin else []
    rows.append(("fedmarker", results.version))
    rows += record.libraries.items() if record else ()
    note = "Versions are the coordinator's. A study need not use every library."
    yield Table(
        "versions", "The run and its software.", ["Item", "Value"], list(map(Row, rows)), note=note
    )


def _statistics(results: Results) -> Iterator[str]:
    found = [metrics for target in targets(results) for _, _, metrics in target.evaluated()]
    compared = results.comparators.values()
    ran: dict[str, Sequence[object]] = {
        "Discrimination was measured by the within-site AUC: each site's AUC, weighted by its "
        "positive-negative pairs, with intervals from DeLong's variance on the logit scale.": found,
        "Heterogeneity between sites was assessed by DerSimonian and Laird's random-effects "
        "model, Cochran's Q and I².": [m.random_effects for m in found],
        "Classification used a threshold fixed on training patients, with Wilson's intervals.": [
            m.classification and not m.by_class for m in found
        ],
        "Calibration was assessed by its curve, slope and intercept and by the Brier score, and "
        "clinical utility by decision curves.": [m.calibration for m in found],
        "Scores were compared between classes by one-way ANOVA and Tukey's test.": [
            m.distribution or any(own.distribution for own in m.by_class) for m in found
        ],
        "AUCs were compared by DeLong's paired test, with Holm's adjustment.": [
            own.pairs for each in compared for own in (each.cv, each.external) if own
        ],
        "Survival was compared between predicted groups by Kaplan-Meier curves, and by the "
        "log-rank test and Cox regression, both stratified by site.": [
            model.survival for model in results.models.values()
        ],
        "Baseline characteristics were compared by the tests named in their tables.": [
            results.baseline and results.baseline.columns
        ],
        f"Groups of fewer than {count(results.min_cell, 'patient')} were merged or withheld, and "
        "figures computed from merged groups are marked as approximate.": [results.min_cell > 1],
    }
    yield from (text for text, evidence in ran.items() if any(evidence))
    yield "Intervals are 95% and tests two-sided." if found else "No model was evaluated."


def privacy(results: Results) -> Iterator[Block]:
    yield Text(
        "No patient's row was sent. The sites released sums over groups of patients and their own "
        "results, and each recorded what it released in its audit log. The smallest group allowed "
        f"was {count(results.min_cell, 'patient')}."
        + " So a released figure can be one patient's own." * (results.min_cell == 1)
        + " The fitting sums were masked: the coordinator saw only their totals." * results.masked
    )
    yield Text(
        "That is not a formal guarantee. Without differential privacy, enough sums or model "
        "weights can reveal rows, and a coordinator who sends crafted parameters is not stopped."
    )
    private = {name: model.privacy for name, model in results.models.items() if model.privacy}
    for name, own in private.items():
        yield Text(
            f"Model {name} is differentially private, with epsilon {own.epsilon:g} and delta "
            f"{own.delta:g} for adding or removing one training patient. That covers its "
            f"{count(own.fits, 'fit')} in this run together."
        )
    if private:
        yield Text("Outside epsilon, and released without noise:")
        yield Items(list(dict.fromkeys(each for own in private.values() for each in own.outside)))
