"""The deployment files against the product. `make check-deploy` holds them to their own formats."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer.main
import yaml

from fedmarker.cli import build_app
from fedmarker_client.connection.metrics import Metrics as SiteMetrics
from fedmarker_server.service.metrics import Metrics as CoordinatorMetrics

DEPLOY = Path(__file__).parents[2] / "deploy"
SIDES = ("coordinator", "site")


def read_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def parse(words):
    """The command that `words` reach. Raises if it would not take them, and runs nothing."""
    program, side, name, *arguments = words
    assert Path(program).name == "fedmarker"
    command = typer.main.get_command(build_app()).commands[side].commands[name]
    command.make_context(name, arguments)
    return side, name


def stage(name):
    """The instructions of a stage of the Dockerfile, over those of the stage it builds on."""
    text = (DEPLOY / "Dockerfile").read_text()
    found = re.search(rf"^FROM (\S+) AS {name}$(.*?)(?=^FROM |\Z)", text, re.M | re.S)
    return stage(found[1]) | dict(re.findall(r"^([A-Z]+) (.*)", found[2], re.M)) if found else {}


@pytest.mark.parametrize("side", SIDES)
def test_the_unit_starts_its_side(side, tmp_path):
    (tmp_path / "fedmarker" / side).mkdir(parents=True)
    unit = (DEPLOY / f"systemd/fedmarker-{side}.service").read_text()
    (line,) = re.findall(r"^ExecStart=(.*)", unit, re.M)
    assert parse([word.replace("%h", str(tmp_path)) for word in shlex.split(line)]) == (
        side,
        "start",
    )


@pytest.mark.parametrize("side", SIDES)
def test_the_image_starts_its_side_alone_and_under_compose(side):
    image = stage(side)
    service = read_yaml("compose.common.yaml")["services"]["fedmarker"]
    for command in (json.loads(image["CMD"]), service["command"]):
        assert parse(json.loads(image["ENTRYPOINT"]) + command) == (side, "start")


@pytest.mark.parametrize("side", SIDES)
def test_the_image_is_not_root(side):
    assert int(stage(side)["USER"].partition(":")[0]) > 0


def test_prometheus_scrapes_where_the_service_listens():
    service = read_yaml("compose.common.yaml")["services"]["fedmarker"]
    (alias,) = service["networks"]["default"]["aliases"]
    address = service["command"][service["command"].index("--metrics") + 1]
    (job,) = read_yaml("monitoring/prometheus.yml")["scrape_configs"]
    assert job["static_configs"] == [{"targets": [address.replace("0.0.0.0", alias)]}]


def test_monitoring_is_on_loopback_and_has_no_default_password():
    services = read_yaml("monitoring/compose.yaml")["services"]
    hosts = {port.partition(":")[0] for service in services.values() for port in service["ports"]}
    assert hosts == {"127.0.0.1"}
    password = services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"]
    assert password.startswith("${GRAFANA_PASSWORD:?")


def exported_series():
    """Each series of both sides, with its labels, once every metric has a value."""
    coordinator, site = CoordinatorMetrics(), SiteMetrics()
    coordinator.show_sites({"north": True})
    coordinator.refusals.labels("oversized").inc()
    site.refused("not_approved")
    families = [*coordinator.registry.collect(), *site.registry.collect()]
    return {sample.name: set(sample.labels) for family in families for sample in family.samples}


def test_the_dashboard_shows_every_metric_and_asks_for_no_other():
    exported, shown = exported_series(), set()
    for panel in json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]:
        for query in panel["targets"]:
            for series in re.findall(r"\bfedmarker_\w+", query["expr"]):
                assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) <= exported[series]
                shown.add(series)
    assert shown == {name for name in exported if not name.endswith(("_created", "_count", "_sum"))}
