"""What a report can still tell about an upgrade when some of its objects could not be read."""

from collections.abc import Iterable

from collector.objects.providers import HIDDEN_WORKER_KINDS
from collector.objects.reading import Gap
from collector.objects.records import Malformed
from collector.reports import Activity, ClusterReport, Missing
from collector.rules import versions
from collector.rules.history.replacements import key_of

# Of Cluster API, and of OpenShift.
_ESSENTIAL_KINDS = ("Cluster", "Machine", "ClusterVersion", "Node")


def unreadable(gaps: Iterable[Gap], malformed: Iterable[Malformed]) -> list[Missing]:
    return [
        *(Missing(gap.message, unreadable=True, kind=gap.kind) for gap in gaps),
        *(Missing(found.warning, unreadable=True, kind=found.kind, name=found.name) for found in malformed),
    ]


def unreadable_kinds(missing: Iterable[Missing]) -> set[str | None]:
    return {entry.kind for entry in missing if entry.unreadable}


def lacks_objects(missing: Iterable[Missing]) -> bool:
    """Hidden workers do not count: they are missing for good, and explain no other object's absence."""
    return any(entry.kind not in HIDDEN_WORKER_KINDS for entry in missing)


def hides_everything(missing: Iterable[Missing]) -> bool:
    return any(entry.kind in _ESSENTIAL_KINDS and entry.name is None for entry in missing)


def sees_as_much(before: ClusterReport, report: ClusterReport) -> bool:
    """Whether what the later report shows would also have shown in the earlier one."""
    return unreadable_kinds(before.missing) <= unreadable_kinds(report.missing)


def aims_at(report: ClusterReport, version: str | None) -> bool:
    targets = [part.target_version for part in report.parts]
    targets += [report.distribution.target_version] if report.distribution else []
    return version is None or any(
        versions.compare(version, target) == 0 and not versions.specs_differ(version, target)
        for target in targets
    )


def target_of(report: ClusterReport) -> str | None:
    return report.distribution.target_version if report.distribution else report.upgrade.target_version


def may_hide_work(report: ClusterReport, version: str | None, involved: Iterable[str]) -> bool:
    """Whether a report that shows no upgrade to that version may only have lost sight of it.

    `involved` are the keys of the parts that had work. If all that could hide it is in sight and has
    arrived, the upgrade is over: one bad object or one refused kind must not keep it open for ever.
    """
    if not (unread := unreadable_kinds(report.missing) - HIDDEN_WORKER_KINDS):
        return False
    if hides_everything(report.missing) or any(part.activity is not Activity.IDLE for part in report.parts):
        return True
    if not aims_at(report, version) and not versions.is_older(version, target_of(report)):
        return True
    in_sight = {key_of(part) for part in report.parts if any(segment.version for segment in part.segments)}
    kinds = {key_of(report.control_plane): report.control_plane.kind}
    return any(kinds.get(key, key.partition("/")[0]) in unread for key in set(involved) - in_sight)
