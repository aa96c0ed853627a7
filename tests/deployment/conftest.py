import pytest

from tests.deployment.federation import Federation


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    """A running service, with no site yet."""
    with Federation(tmp_path_factory.mktemp("federation")) as federation:
        federation.start_service().service.says("Ready")
        yield federation
        federation.service.stop()  # it has stayed up, and logged no traceback
