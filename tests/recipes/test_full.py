import pytest
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError


@pytest.mark.parametrize("recipe", ["bladder-pdl1", "lung-response"])
def test_missing_weights_are_named_before_any_patient_is_written(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.delenv("FEDMARKER_WEIGHTS", raising=False)
    arguments = ["demo", recipe, "--full", "--out", str(tmp_path)]
    with pytest.raises(FedmarkerError, match="fedmarker weights fetch"):
        CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert not (tmp_path / "data").exists()
