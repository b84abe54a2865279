"""What `acceptUnconfirmed` takes on trust: versions that can never be reported, not those that are late."""

from collections.abc import Iterator
from enum import StrEnum

from collector.objects.providers import NO_VERSION
from collector.reports import ClusterReport, Report
from collector.rules import versions
from collector.rules.version_totals import running_releases


class Basis(StrEnum):
    SPEC = "Spec"
    CONTROL_PLANE = "ControlPlane"


class AssumedPart(Report, frozen=True):
    kind: str | None
    name: str | None
    # The version by which the part is judged, and where that comes from.
    version: str
    basis: Basis
    # Why the part can never report it.
    reason: str


def assumed_control_plane(report: ClusterReport) -> AssumedPart | None:
    plane = report.control_plane
    if not plane.unconfirmable:
        return None
    spec, running = plane.spec_version, versions.lowest(running_releases(plane))
    if running is None:
        # A provider that withholds only the patch does report a minor, so that one is late.
        never = plane.unconfirmable == NO_VERSION and versions.kubernetes(spec)
        return AssumedPart(plane.kind, plane.name, spec, Basis.SPEC, NO_VERSION) if never and spec else None
    if running != versions.without_patch(running):
        return None
    if spec and versions.compare(spec, running) == 0:
        return AssumedPart(plane.kind, plane.name, spec, Basis.SPEC, plane.unconfirmable)
    return AssumedPart(plane.kind, plane.name, running, Basis.CONTROL_PLANE, plane.unconfirmable)


def assumed_workers(report: ClusterReport) -> Iterator[AssumedPart]:
    plane = assumed_control_plane(report)
    inherited = plane.version if plane else versions.lowest(running_releases(report.control_plane))
    if inherited is None and report.distribution:
        inherited = report.distribution.version
    for group in report.workers.groups:
        if group.unconfirmable and (version := group.spec_version or inherited):
            basis = Basis.SPEC if group.spec_version else Basis.CONTROL_PLANE
            yield AssumedPart(group.kind, group.name, version, basis, group.unconfirmable)


def assumed_parts(report: ClusterReport) -> tuple[AssumedPart, ...]:
    return tuple(filter(None, (assumed_control_plane(report), *assumed_workers(report))))


def was_wholly_read(report: ClusterReport) -> bool:
    """Nothing is missing, but for workers that no object could ever show."""
    hidden = {(group.kind, group.name) for group in report.workers.groups if group.unconfirmable}
    return all(not each.unreadable and (each.kind, each.name) in hidden for each in report.missing)
