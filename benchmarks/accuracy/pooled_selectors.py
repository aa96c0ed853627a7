"""How far ReliefF and the correlation filter across sites are from the same on the pooled rows.

Each site is held out in turn. Both sides get the same prepared inputs, and the same logistic model
is fitted on what each keeps. It exits non-zero when a mean AUC is more than 0.02 from its peer's.
"""

import sys
from functools import reduce

import numpy as np
from pooled_classifiers import TARGET, heart, inputs, lidc, plan_for, run
from scipy.stats import spearmanr
from skfeature.function.similarity_based.reliefF import reliefF
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from fedmarker.methods.view import Frame

KEPT = {"heart": 5, "lidc": 20}


def uncorrelated(x):
    alike, kept = np.abs(np.corrcoef(x.T)) > 0.9, []
    for column in range(len(alike)):
        if not alike[column, kept].any():
            kept.append(column)
    return kept


def compare(table, steps, site, count):
    """For each selector: our AUC, the pooled one, the share of columns in common, and rho."""
    chains = {"all": [], "relf": [{"relf": 2000}], "correlation": ["correlation"]}
    models = {n: {"inputs": {"columns": ["x*"]}, **steps, "select": c} for n, c in chains.items()}
    others = sorted(set(table.site) - {site})
    study = run(plan_for(train=others, validate=[site], models=models, validation="none"), table)
    preparation = study.models["all"].predictors[0].view.steps[:-1]
    frame = Frame.unlabelled(inputs(study, table, "all"), table.site.to_numpy(str))
    x, y = reduce(Frame.after, preparation, frame).values, table.y.to_numpy()
    held, names = (table.site == site).to_numpy(), study.results.models["all"].features
    ours = {name: list(map(names.index, study.results.models[name].features)) for name in chains}

    def auc(columns):
        model = LogisticRegression(max_iter=2000).fit(x[~held][:, columns], y[~held])
        return roc_auc_score(y[held], model.decision_function(x[held][:, columns]))

    def figures(own, pooled):
        return auc(own), auc(pooled), len(set(own) & set(pooled)) / max(len(own), len(pooled))

    order = reliefF(x[~held], y[~held], mode="index")
    rho = spearmanr(np.argsort(ours["relf"]), np.argsort(order)).statistic
    return {
        "relf": (*figures(ours["relf"][:count], order[:count]), rho),
        "correlation": (*figures(ours["correlation"], uncorrelated(x[~held])), np.nan),
    }


def main():
    print(f"{'':20}{'federated':>10}{'pooled':>10}{'in common':>10}{'rho':>10}")
    gaps = []
    for load in (heart, lidc):
        table, steps = load()
        count = KEPT[load.__name__]
        runs = [compare(table, steps, site, count) for site in sorted(set(table.site))]
        for name in runs[0]:
            means = np.mean([each[name] for each in runs], axis=0)
            gaps.append(means[0] - means[1])
            print(f"{load.__name__:8}{name:12}" + "".join(f"{x:>10.3f}" for x in means), flush=True)
    if np.abs(gaps).max() > TARGET:
        sys.exit(f"A selector is more than {TARGET} from its pooled form.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
