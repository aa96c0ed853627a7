"""Made-up results that exercise every part of the page."""

from fedmarker.study.results import Results


def metrics(auc, interval, sites, **more):
    figures = {"auc": auc, "auc_ci": interval, "n": 60}
    by_site = {name: figures | {"excluded": 0} | more for name in sites}
    return figures | {"n": 60 * len(sites), "sites": by_site} | more


def example_results(text="west", *, synthetic=False, **changes):
    """`text` stands wherever a user's words can. `changes` replace parts of the model."""
    roc = [(0, 0), (0.1, 0.5), (0.4, 0.9), (1, 1)]
    outcome = {
        "features": ["original_shape_Sphericity", text],
        "coefficients": {"original_shape_Sphericity": -0.4, text: 0.9},
        "dropped": {text: "constant in the training patients"},
        "threshold": 0.4,
        "cv": metrics(0.81, (0.74, 0.87), ["north", "east"]),
        "external": metrics(0.78, (0.64, 0.88), [text], auc_unadapted=0.75) | {"roc": roc},
    } | changes
    site = {"role": "train", "found": 62, "included": 60, "excluded": {"mask_outside_scan": 2}}
    external = {text: site | {"role": "validate"}} if outcome["external"] else {}
    return Results(
        name=text,
        plan_hash="ab12" * 16,
        version="1.2.3",
        synthetic=synthetic,
        outcome=text,
        validation="5 folds",
        min_cell=3,
        rounds=40,
        sites={"north": site, "east": site} | external,
        models={text: outcome | {"steps": [text], "outcomes": {text: outcome}}},
    )
