import re
from pathlib import Path

import yaml

from collector.rules.finding_codes import FINDING_CODES
from dashboard.operations.metrics import GAUGES
from tests.deploy.chart import DEPLOY

CASES = Path(__file__).with_name("alerts.test.yaml")
RULES = (DEPLOY / "alerts.yaml").read_text()


def test_every_rule_passes_its_promtool_test(tools):
    assert "SUCCESS" in tools.run("promtool", "test", "rules", CASES)
    assert set(re.findall(r"alert: (\w+)", RULES)) == set(re.findall(r"alertname: (\w+)", CASES.read_text()))


def test_the_rules_are_tested_on_series_as_the_server_gives_them():
    inputs = [
        each["series"] for case in yaml.safe_load(CASES.read_text())["tests"] for each in case["input_series"]
    ]

    for series in inputs:
        labels = dict(re.findall(r'(\w+)="([^"]*)"', series))
        name = series.partition("{")[0].removeprefix("capiscope_")
        assert labels.keys() - {"pod"} == set(GAUGES[name][0])
        assert "code" not in labels or FINDING_CODES[labels["code"]].severity == labels["severity"]
