"""Keeps the list of sources, and stores dumps as polls."""

from collections.abc import Iterable
from datetime import datetime
from uuid import uuid4

import msgspec
from django.db import transaction
from django.utils import timezone

from collector.models import Source
from collector.objects.reading import Reading
from collector.sources.spec import SourceSpec
from collector.store import leases, source_history
from collector.store.publish import Published, publish
from collector.times import stamp


class Refused(Exception):
    """The store is unchanged. The message names the cause and the remedy."""


def register(spec: SourceSpec) -> Source:
    """Creates the source, or updates and revives the one of that name, history and all."""
    settings = msgspec.to_builtins(spec)
    source, _ = Source.objects.get_or_create(
        name=spec.name, defaults={"settings": settings, "added_at": timezone.now()}
    )
    if source.retired_at is None and source.spec.ingested != spec.ingested:
        how = "filled from dumps" if source.spec.ingested else "polled"
        raise Refused(f"The source {spec.name} is already {how}. Choose another name, or retire it first.")
    if source.scope and not source.scope.get("reach") and source.spec.reach != spec.reach:
        # An earlier release stored this reading, and did not record the settings that it was taken with.
        stamped = source.scope | {"reach": source.spec.reach}
        Source.objects.filter(pk=source.pk, observed_at=source.observed_at).update(scope=stamped)
    if source.retired_at is not None:
        _revive(source.pk, source.retired_at)
    if source.spec != spec or source.retired_at is not None:
        Source.objects.filter(pk=source.pk).update(settings=settings, revision=uuid4(), next_poll_at=None)
    return Source.objects.get(pk=source.pk)


@transaction.atomic
def _revive(source_id: int, retired_at: datetime) -> None:
    """Past views must go on showing the time in between as retired."""
    source_history.record(source_id, retired_at)
    Source.objects.filter(pk=source_id).update(retired_at=None)
    source_history.record(source_id, timezone.now())


def configure(specs: Iterable[SourceSpec], now: datetime) -> list[Source]:
    """Makes these the polled sources, and retires the other polled ones."""
    with transaction.atomic():
        sources = [register(spec) for spec in specs]
        others = Source.objects.filter(retired_at=None).exclude(pk__in=[source.pk for source in sources])
        Source.objects.filter(pk__in=[other.pk for other in others if not other.spec.ingested]).update(
            retired_at=now
        )
    return sources


def retire(name: str, now: datetime) -> None:
    source = Source.objects.filter(name=name).first()
    if source is None:
        known = ", ".join(Source.objects.order_by("name").values_list("name", flat=True)) or "none"
        raise Refused(f"There is no source named {name}. Sources: {known}.")
    if not source.spec.ingested:
        raise Refused(
            f"The source {name} is polled. Remove it from the configuration, and it retires by itself."
        )
    Source.objects.filter(pk=source.pk, retired_at=None).update(retired_at=now)


def ingest(spec: SourceSpec, reading: Reading, at: datetime) -> Published:
    """Stores a dump as one poll of an ingested source. Dumps of equal times apply in the order they come."""
    # One transaction: a refusal leaves no trace, and a second ingest waits its turn.
    with transaction.atomic():
        source = leases.claim(register(spec).pk, timezone.now())
        if source is None:
            raise Refused(f"The source {spec.name} is being written. Try again in a moment.")
        if source.observed_at is not None and at < source.observed_at:
            raise Refused(
                f"This dump, of {stamp(at)}, is older than the newest poll of {spec.name}, of "
                f"{stamp(source.observed_at)}. "
                "Ingest dumps oldest first, or give its true time with --at."
            )
        return publish(source, reading, at)
