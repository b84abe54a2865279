"""Saves objects as kubectl does, and judges or ingests such dumps."""

import json

from collector.assessment import assess_reading, newest_time
from collector.models import Source, StoredObject
from collector.objects.reading import Batch, Reading
from collector.sources.dumps import read_dump
from collector.sources.spec import SourceSpec
from collector.store import sources
from collector.store.objects import decode
from tests.support.builders import START
from tests.support.recordings import ingest


def as_list(objects):
    """With its keys in kubectl's order."""
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


def save(path, objects):
    path.write_text(json.dumps(as_list(objects), indent=4))
    return str(path)


def store(*parts, at=START, source="eu", **spec):
    """Ingests those clusters and classes as all that the source holds."""
    return ingest([each for objects in parts for each in objects], at, source, **spec)


def read_again(at):
    """Each source is read again, and nothing has changed."""
    for source in Source.objects.all():
        records = [decode(row.record) for row in StoredObject.objects.filter(source=source)]
        kinds = {(record.group, record.kind, record.namespace) for record in records}
        batches = [
            Batch(group=group, kind=kind, version="v1beta2", namespace=namespace, changes_only=True)
            for group, kind, namespace in kinds
        ]
        sources.ingest(source.spec, Reading(batches=batches), at)


def dumped(*paths, at=None):
    reading = read_dump([str(path) for path in paths])
    return assess_reading(SourceSpec(name="test"), reading, at or newest_time(reading.records) or START)


def by_version(side):
    return {entry.version: entry.replicas for entry in side.versions}


def undated_codes(report):
    """The codes of a report's findings, less those of a release's end of life."""
    return {found.code for found in report.findings} - {"EndOfLife", "EndOfLifeSoon"}
