import os
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes share the cores, where OpenMP threads would spend their time waiting on each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"The public test data are not at {DATA}; set FEDMARKER_TEST_DATA to their folder.")
    return DATA.resolve()


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """Keep the tests out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDMARKER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
