"""Frames recorded from real Cluster API controllers, and ways to judge and store loose objects."""

import json
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from collector.assessment import assess_reading
from collector.objects.parse import reading_of
from collector.sources.spec import SourceSpec
from collector.store import sources
from tests.support.needs import shared

FOLDERS = (
    "upgrade",
    "chained",
    "chained-4-minors",
    "held",
    "classic",
    "classes",
    "kubelet-drift",
    "upgrade-v1.13",
)
# These record which Machines were later replaced (truth.json), and not which frames are settled.
ROLLOUT_FOLDERS = (
    "controller-down",
    "rollout-after",
    "rollout-image",
    "rollout-rebase",
    "rollout-then-upgrade",
)


class Frame(NamedTuple):
    number: int
    at: datetime
    path: object
    settled: bool | None
    # By cluster as namespace/name: its `toReplace`, `done` and `cause`.
    truth: dict | None

    @property
    def objects(self):
        return json.loads(self.path.read_bytes())["items"]

    @property
    def twin(self):
        """The same moment through v1beta1, where that was recorded."""
        path = self.path.with_suffix(".v1beta1.json")
        return self._replace(path=path) if path.exists() else None


@cache
def frames(folder):
    """A frame has `truth` in ROLLOUT_FOLDERS and `settled` in the other folders. What it lacks is None."""
    settled = truth = None
    if folder in ROLLOUT_FOLDERS:
        truth = json.loads(shared("recordings", folder, "truth.json").read_bytes())
    else:
        settled = shared("recordings", folder, "settled.txt").read_text().split()
    return [
        Frame(
            int(path.name[:3]),
            datetime.strptime(path.stem[4:], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC),
            path,
            None if settled is None else path.name in settled,
            None if truth is None else truth[path.name],
        )
        for path in sorted(shared("recordings", folder).glob("*Z.json"))
    ]


def frame(folder, number):
    return frames(folder)[number - 1]


def assess(objects, now, **spec):
    return assess_reading(SourceSpec(name="test", **spec), reading_of(objects), now)


def ingest(objects, at, name="test", **spec):
    return sources.ingest(SourceSpec(name=name, ingested=True, **spec), reading_of(objects), at)


def replay(folder, name="test", until=None):
    for each in frames(folder)[:until]:
        ingest(each.objects, each.at, name)
