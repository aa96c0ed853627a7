import json

from typer.testing import CliRunner

from fedmarker.cli import build_app


def test_the_demo_finds_the_planted_texture_and_repeats_itself(tmp_path):
    def run():
        result = CliRunner().invoke(
            build_app(), ["demo", "--out", str(tmp_path)], catch_exceptions=False
        )
        assert str(tmp_path / "report.html") in result.stdout
        return (tmp_path / "report.html").read_text("utf-8")

    report = run()
    assert "These data are synthetic" in report
    models = json.loads((tmp_path / "results.json").read_text())["models"]
    assert models["radiomics"]["external"]["auc_ci"][0] > 0.5
    assert run() == report
