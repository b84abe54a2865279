"""How reports become columns and blobs, and back."""

import hashlib
import zlib
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from collector.objects.version import parse_version
from collector.reports import REPORT_FORMAT, ClusterReport, ClusterSummary, Report
from collector.rules import versions
from collector.rules.cluster.waits import overdue
from collector.rules.expiry import CertificateExpiry
from collector.rules.goals.verdict import gate_facts_of
from collector.rules.version_totals import release_counts_of, running_minors

T = TypeVar("T")


class StoredSummary(Report, frozen=True):
    summary: ClusterSummary
    certificates: CertificateExpiry | None


class FormatError(Exception):
    pass


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def pack(encoded: bytes) -> bytes:
    return zlib.compress(encoded)


def unpack(blob: bytes | memoryview, type_: type[T]) -> T:
    return msgspec.json.decode(zlib.decompress(blob), type=type_)


def check_format(stored: int) -> None:
    if stored > REPORT_FORMAT:
        raise FormatError(
            f"The database holds reports of format {stored}, from a newer capiscope. Upgrade this one."
        )


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def tag(text: str) -> str:
    """What to look for, as a substring, in a column made by `tags`."""
    return f"\n{text.replace(chr(10), ' ')}\n"


def tags(texts: Iterable[str]) -> str:
    """A set of short texts in one column, which both databases can search without a join."""
    return "\n" + "".join(tag(text)[1:] for text in dict.fromkeys(texts))


def split_tags(column: str) -> list[str]:
    return column.split("\n")[1:-1]


def label_tags(labels: dict[str, str]) -> str:
    return tags(f"{key}={value}" for key, value in labels.items())


def order_of(text: str | None) -> str:
    return version.order if (version := parse_version(text)) else ""


def cluster_columns(report: ClusterReport, *, open_upgrade: bool) -> dict[str, Any]:
    """The fields of ClusterSnapshot that follow from a report."""
    upgrade, distribution = report.upgrade, report.distribution
    mix = release_counts_of(report.control_plane, report.workers)
    # A version to which Machines are only joining does not run yet.
    releases = [share.release for share in mix if share.running or share.unconfirmed or not share.joining]
    named = filter(None, map(parse_version, (*releases, distribution.version if distribution else None)))
    return {
        "state": upgrade.state,
        "health": report.health,
        "labels": label_tags(report.labels),
        "findings": tags(found.code for found in report.findings),
        "cluster_class": f"{ref.namespace}/{ref.name}" if (ref := report.cluster_class) else "",
        "providers": tags(report.providers),
        "versions": tags(text for version in named for text in (version.release, version.line)),
        "running_minors": tags(running_minors(report.control_plane, report.workers)),
        "release_counts": as_text(mix),
        "gate_facts": as_text(gate_facts_of(report, open_upgrade=open_upgrade)),
        "version_order": order_of(versions.lowest(releases)),
        "target_order": order_of(
            upgrade.target_version or (distribution.target_version if distribution else None)
        ),
        "percent": upgrade.percent,
        "cause": next((wait.reason for wait in overdue(upgrade, upgrade.stalls_at)), ""),
        "last_progress_at": upgrade.last_progress_at,
        "stalls_at": upgrade.stalls_at,
    }
