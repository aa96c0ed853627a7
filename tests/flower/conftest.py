import pytest

from tests.flower.sites import ROOT


@pytest.fixture(scope="module", autouse=True)
def awkward_environment():
    """No virtualenv on PATH, and proxies that do not answer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.setenv("PATH", "/usr/bin:/bin")
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                patch.setenv(spelling, "" if name == "no_proxy" else "http://127.0.0.1:9")
        yield
