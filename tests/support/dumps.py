"""Saves objects as kubectl does, and judges or ingests such dumps."""

import json

from collector.assessment import assess_reading, newest_time
from collector.sources.dumps import read_dump
from collector.sources.spec import SourceSpec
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


def dumped(*paths, at=None):
    reading = read_dump([str(path) for path in paths])
    return assess_reading(SourceSpec(name="test"), reading, at or newest_time(reading.records) or START)


def by_version(side):
    return {entry.version: entry.replicas for entry in side.versions}


def undated_codes(report):
    """The codes of a report's findings, less those of a release's end of life."""
    return {found.code for found in report.findings} - {"EndOfLife", "EndOfLifeSoon"}
