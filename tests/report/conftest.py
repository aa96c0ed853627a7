import numpy as np
import pytest

from tests.support import cohort, plan_for, run

SITE, COLUMN, LEVEL = "north", "stain", "weak"


@pytest.fixture(scope="session")
def table():
    rows, rng = cohort(3, sizes=(50, 50, 40, 40), features=4), np.random.default_rng(0)
    return rows.assign(
        site=rows.site.replace("a", SITE),
        x1=60 + 9 * rows.x1,
        male=rng.integers(0, 2, len(rows)),
        days=rng.integers(1, 900, len(rows)),
        died=rng.integers(0, 2, len(rows)),
        **{COLUMN: np.select([rows.x2 > 1, rows.x2 > 0], ["strong", LEVEL], "none")},
    )


@pytest.fixture(scope="session")
def study(table):
    """Small, but with every section."""
    models = {
        "image": {"inputs": {"columns": ["x0", "x2", "x3"]}, "harmonize": "combat"},
        "clinic": {"inputs": {"columns": ["x1", "male", COLUMN]}},
        "stack": {"inputs": {"scores": ["clinic"], "columns": ["x0", "x3"]}, "select": ["screen"]},
    }
    plan = plan_for(
        train=[SITE, "b"],
        validate="cd",
        models=models,
        validation={"folds": 3},
        survival={"time": "days", "event": "died"},
        evaluation={"subgroups": [COLUMN]},
    )
    return run(plan, table)
