"""A simulated fleet: Cluster API objects as a function of a plan and the time.

Any moment can be had without running up to it, and `story.sized_site` builds a fleet of any size:

    objects = sized_site(clusters=1000, machines=10, start=now).objects(now)

The tests create Cluster API's own kinds from these objects in a real API server, under strict validation
against the CRDs. Other providers' objects carry only the fields that capiscope reads, and are not validated.
"""

from datetime import UTC, datetime, timedelta

from collector.objects.parse import reading_of
from collector.objects.reading import Reading, SourceError
from collector.sources.demo import story
from collector.sources.spec import SourceSpec

INTERVAL = timedelta(seconds=5)
STALE_AFTER = timedelta(minutes=1)
UNREACHABLE = "{name} did not answer in time (a simulated outage). It comes back in a few minutes."


def specs(start: datetime | None = None) -> list[SourceSpec]:
    """The demo's sources, with their story laid out around `start`, which is by default now."""
    start = (start or datetime.now(UTC)).replace(microsecond=0)
    return [
        SourceSpec(
            name=name, kubectl_context=name, demo_start=start, interval=INTERVAL, stale_after=STALE_AFTER
        )
        for name in story.ROWS
    ]


def read(spec: SourceSpec, now: datetime) -> Reading:
    start = spec.demo_start
    assert start is not None, "only simulated sources are read here"
    if not story.is_reachable(spec.name, start, now):
        raise SourceError(UNREACHABLE.format(name=spec.name))
    return reading_of(story.site(spec.name, start, now).objects(now))
