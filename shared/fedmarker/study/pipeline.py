"""A whole study: survey the sites, train, validate externally, and gather the results."""

from collections.abc import Sequence

from fedmarker import __version__
from fedmarker.evaluation.assessment import Study
from fedmarker.evaluation.baseline.release import DETAILS
from fedmarker.evaluation.catalog import ASSESSMENTS
from fedmarker.evaluation.performance import Evaluate, summarize
from fedmarker.federation.lockstep import Federation, drive, together
from fedmarker.federation.rounds import Rounds
from fedmarker.methods.deposit import Discard
from fedmarker.methods.logistic import Probability
from fedmarker.study.fits import Trained
from fedmarker.study.model_card import ModelCard
from fedmarker.study.model_file import ModelFile, feature_settings
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import statement
from fedmarker.study.results import ModelResults, OutcomeResults, Results, SiteSummary
from fedmarker.study.saved_files import layouts_of, open_saved, origin_of
from fedmarker.study.survey import (
    Describe,
    Description,
    check_declared,
    check_software,
)
from fedmarker.study.training import starting_point, train


def run_study(plan: Plan, rounds: Rounds, *, synthetic: bool = False) -> Study:
    files = {name: open_saved(plan, name) for name in plan.saved()}
    sites = drive(Federation(plan.sites.all).each(Describe()), rounds)
    check_software(plan, sites)
    check_declared(plan, sites)
    if files:
        layouts = {name: layouts_of(file) for name, file in files.items()}
        predictors = (each for file in files.values() for each in file.predictors)
        trained = tuple(Trained(predictor=each, cv={}, curve=None) for each in predictors)
    else:
        start = starting_point(plan, sites, plan.models)
        layouts, trained = start.layouts, train(plan, start, rounds).models
    validated = _validate_all(plan, trained, rounds)

    models = {}
    for name, model in plan.models.items():
        own = [i for i, each in enumerate(trained) if each.predictor.view.model == name]
        primary, *others = own
        search = validated[primary].search
        models[name] = ModelResults(
            **dict(validated[primary]),
            steps=model.steps() + (search.winner_steps if search else []),
            privacy=statement(plan, name),
            origin=origin_of(plan, name),
            outcomes={trained[i].predictor.view.outcome: validated[i] for i in others},
        )
        if name not in files:
            files[name] = _model_file(plan, [trained[i] for i in own], models[name], synthetic)
    results = Results(
        name=plan.name,
        plan_hash=plan.hash,
        version=__version__,
        synthetic=synthetic,
        outcome=_first_outcomes(plan),
        validation=plan.validation.describe(),
        min_cell=plan.min_cell,
        masked=plan.masked,
        rounds=rounds.count,
        sites={name: _site_summary(plan, name, site) for name, site in sites.items()},
        models=models,
    )
    detail = min((site.baseline_detail for site in sites.values()), key=DETAILS.index)
    study = Study(results, files, layouts, detail)
    drive(together(each.assess(plan, study) for each in ASSESSMENTS), rounds)
    drive(Federation(plan.sites.all).each(Discard()), rounds)
    results.rounds = rounds.count
    return study


def _first_outcomes(plan: Plan) -> str:
    """What the models' main figures are of."""
    models: dict[str, list[str]] = {}
    for name in plan.models:
        models.setdefault(plan.outcomes_of(name)[0].describe(), []).append(name)
    if len(models) == 1:
        return next(iter(models))
    return "; ".join(f"{outcome} for {', '.join(names)}" for outcome, names in models.items())


def _validate_all(
    plan: Plan, trained: Sequence[Trained], rounds: Rounds
) -> dict[int, OutcomeResults]:
    """By index. Table models share a round, and each network fills one of its own."""
    saved = [name for name, model in plan.saved().items() if model.has_network]
    large = [bool(model.curve) or model.predictor.view.model in saved for model in trained]
    networks = [[index] for index, is_large in enumerate(large) if is_large]
    tables = [index for index, is_large in enumerate(large) if not is_large]
    validated: dict[int, OutcomeResults] = {}
    for group in (tables, *networks):
        results = drive(together(_validate(plan, trained[index]) for index in group), rounds)
        validated.update(zip(group, results, strict=True))
    return validated


async def _validate(plan: Plan, trained: Trained) -> OutcomeResults:
    predictor, validators = trained.predictor, Federation(plan.sites.validate_)
    task = Evaluate(views=(predictor.view,), shares=(predictor.shares,))
    external = await validators.each(task) if validators.sites else {}
    last = predictor.view.steps[-1]
    weights = last.weights[1:].tolist() if isinstance(last, Probability) else []
    cv = summarize(trained.cv, plan.min_cell) if trained.cv else None
    if search := trained.findings.search:
        search.winner_auc, search.nested_auc = (
            search.candidates[search.winner].auc,
            cv.auc if cv else None,
        )
        if search.winner_auc is not None and search.nested_auc is not None:
            search.gap = search.winner_auc - search.nested_auc
    return OutcomeResults(
        **dict(trained.findings),
        outcome=predictor.view.outcome,
        features=list(predictor.features),
        coefficients=dict(zip(predictor.features, weights, strict=False)),
        dropped=predictor.dropped,
        threshold=predictor.threshold,
        training=trained.curve,
        classes=list(predictor.classes),
        cv=cv,
        external=summarize(external, plan.min_cell) if external else None,
    )


def _site_summary(plan: Plan, name: str, site: Description) -> SiteSummary:
    return SiteSummary(
        role="train" if name in plan.sites.train else "validate",
        found=site.included + sum(site.excluded.values()),
        included=site.included,
        excluded=site.excluded,
    )


def _model_file(
    plan: Plan, trained: Sequence[Trained], results: ModelResults, synthetic: bool
) -> ModelFile:
    predictors = tuple(each.predictor for each in trained)
    card = ModelCard(
        study=plan.name,
        plan_hash=plan.hash,
        version=__version__,
        synthetic=synthetic,
        outcomes=tuple(
            outcome.describe()
            for outcome in map(plan.outcome, (p.view.outcome for p in predictors))
        ),
        training_sites=plan.sites.train,
        steps=tuple(results.steps),
        cv_auc=results.cv.auc if results.cv else None,
        external_auc=results.external.auc if results.external else None,
        privacy=results.privacy,
    )
    return ModelFile(
        card=card, feature_settings=feature_settings(predictors), predictors=predictors
    )
