"""Small inputs modelled on public bug reports and on providers' source, with model-labelled answers."""

import json
from datetime import datetime

from collector.objects.version import parse_version
from collector.rules.cluster.state import WORKING_STATES
from collector.rules.goals.verdict import gate_facts_of, verdict_on
from tests.support.dumps import dumped
from tests.support.needs import shared


def headline(report):
    waits = (f"{w.reason} {w.object.name} {w.message}" for w in report.upgrade.waiting_on)
    messages = (each.message for each in (*report.missing, *report.findings))
    return " ".join((report.health_reason or "", *waits, *messages))


def mistakes(report, answer):
    status = report.upgrade
    facts = gate_facts_of(report, open_upgrade=status.state in WORKING_STATES)
    if status.state not in answer.get("state", [status.state]):
        yield f"state {status.state}"
    if report.health not in answer.get("health", [report.health]):
        yield f"health {report.health}"
    if status.target_version != answer.get("target", status.target_version):
        yield f"target {status.target_version}"
    yield from (f"no {text!r}" for text in answer.get("headline", ()) if text not in headline(report))
    yield from (found.code for found in report.findings if found.code in answer.get("notFindings", ()))
    for goal, verdicts in answer.get("gate", {}).items():
        if (verdict := verdict_on(facts, status.state, parse_version(goal)).verdict) not in verdicts:
            yield f"gate {goal} {verdict}"


def test_every_case_gives_its_answers():
    wrong = {}
    for name, answer in json.loads(shared("cases", "answers.json").read_text()).items():
        (report,) = dumped(shared("cases", name), at=datetime.fromisoformat(answer["at"])).clusters
        if found := list(mistakes(report, answer)):
            wrong[name] = found
    assert not wrong, "\n".join(f"{name}: {found}" for name, found in wrong.items())
