import json
import os
import shutil

import pytest
from selenium import webdriver

from fedmarker_server.report.page import render_report

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
A4_TEXT_WIDTH = 680


@pytest.fixture
def browser(monkeypatch):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and (driver := shutil.which("chromedriver"))):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("chromium and chromedriver are not on PATH.")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*QUIET.split(), *["--no-sandbox"] * root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_report_opens_offline_and_fits_on_paper(browser, study, tmp_path):
    page = tmp_path / "report.html"
    page.write_text(render_report(study.results), "utf-8")
    browser.get_log("performance")
    browser.get(page.as_uri())
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert [request["url"] for request in sent] == [page.as_uri()]

    def count(selector, condition="true"):
        found = f"[...document.querySelectorAll('{selector}')]"
        return browser.execute_script(f"return {found}.filter(e => {condition}).length")

    assert count("nav a", "document.querySelector(e.hash)") == count("nav a") == 12
    assert count("svg", "e.getBoundingClientRect().height > 50") == count("figure") > 10

    paper = {"width": A4_TEXT_WIDTH, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", paper)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert count("table, svg", f"e.getBoundingClientRect().right > {A4_TEXT_WIDTH}") == 0
