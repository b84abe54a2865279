"""Colours, bars, charts and the words for time."""

import re
from datetime import timedelta
from enum import Enum
from pathlib import Path

import pytest
from django.conf import settings

from collector import reports
from collector.reports import Evidence, Segment
from collector.rules.goals.verdict import Position
from dashboard.pages import bars, charts, wording
from dashboard.pages.badges import badge_of
from dashboard.queries.answers import GateVerdict, MachineCount, VersionsAt
from tests.support.builders import NEW, OLD, START, at

SHOWN: list[type[Enum]] = [
    *(reports.UpgradeState, reports.Health, reports.Meaning, reports.Severity, reports.Bucket),
    *(reports.Activity, reports.StepState, reports.Outcome, reports.ClassState, reports.SourceState),
    *(Position, GateVerdict),
]


@pytest.mark.parametrize("kind", SHOWN)
def test_every_state_has_a_word_of_its_own_and_an_icon_that_exists(kind):
    icons = Path(settings.TEMPLATES[0]["DIRS"][0], "layout/icons.html").read_text()
    looks = [badge_of(state) for state in kind]
    assert len({look.word for look in looks}) == len(looks)
    assert all(f'id="i-{look.icon}"' in icons for look in looks)


def test_a_release_has_one_colour_whatever_its_build():
    assert bars.colour_of("v1.34.1") == bars.colour_of("1.34.1+rke2r1") == bars.colour_of("v1.34.1-eks-1a2b")


def test_neighbouring_minors_and_patches_differ_in_colour():
    versions = [f"v1.{minor}.{patch}" for minor in range(32, 38) for patch in (4, 5, 6)]
    assert len(set(map(bars.colour_of, versions))) == len(versions)


def test_one_machine_in_a_thousand_is_still_seen_and_a_joining_one_is_striped():
    drawn = bars.bar((Segment(OLD, 999, Evidence.RUNNING), Segment(NEW, 1, Evidence.JOINING)))
    old, new, stripes = re.findall(r'class="([^"]*)" x="([\d.]+)%" width="([\d.]+)%"', drawn)
    assert float(new[2]) > 5
    assert float(old[2]) + float(new[2]) == pytest.approx(100, abs=0.02)
    assert stripes == ("stripes", *new[1:])


def test_versions_are_stacked_as_steps_that_start_from_what_held_before():
    history = [
        VersionsAt(at(-500), (MachineCount(OLD, 4, 0, 0),)),
        VersionsAt(at(30), (MachineCount(OLD, 1, 0, 0), MachineCount(NEW, 3, 0, 0))),
    ]
    chart = charts.machines_chart(history, START, at(60))
    assert [layer.path for layer in chart.layers] == [
        "M0,0.0 500,0.0 500,75.0 1000,75.0L1000,100.0 0,100.0Z",
        "M0,0.0 1000,0.0L1000,75.0 500,75.0 500,0.0 0,0.0Z",
    ]
    assert [tick.label for tick in chart.times] == ["10 Jan", "00:10", "00:20", "00:30", "00:40", "00:50"]


@pytest.mark.parametrize(
    "length", [timedelta(), timedelta(hours=5), timedelta(days=400), timedelta(days=9000)]
)
def test_a_chart_of_any_length_has_few_labels_and_shows_the_newest_value(length):
    chart = charts.share_chart([(START, 0.0), (START + length, 1.0)], START, START + length)
    assert len(chart.times) <= 8
    assert chart.layers[1].path.endswith("1000,0.0")


def test_a_cluster_that_never_had_machines_has_no_chart():
    assert charts.machines_chart([VersionsAt(START, (MachineCount(OLD, 0, 0, 0),))], START, at(5)) is None


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(59, "59 s"), (60, "1 min"), (3600, "1 h"), (3900, "1 h 5 min"), (50_000, "13 h"), (172_800, "2 d")],
)
def test_spans_are_as_exact_as_matters(seconds, words):
    assert wording.span(seconds) == words


@pytest.mark.parametrize(
    ("message", "line"),
    [
        ("No capacity", "No capacity"),
        ("Drain not completed:\n* Pod a: budget\n* Pod b: gone", "Pod a: budget; Pod b: gone"),
        ("* Machine m:\n  * NodeHealthy: False", "Machine m: NodeHealthy: False"),
    ],
)
def test_one_line_of_a_controllers_message_is_its_substance(message, line):
    assert wording.gist(message) == line
