"""A report as tables: coloured and fitted to a terminal, and one plain line to a row anywhere else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from collector.export import findings_of
from collector.messages import one_line
from collector.reports import (
    ClassReport,
    ClassState,
    ClusterReport,
    ClusterSummary,
    Evidence,
    FleetListing,
    FleetReport,
    Health,
    Progress,
    RolloutState,
    RolloutStatus,
    Severity,
    SideSummary,
    UpgradeState,
    UpgradeStatus,
)
from collector.times import stamp

Row = Sequence[Text]
Cluster = ClusterSummary | ClusterReport

# By `_state_name`, in the order of the table: what needs a person comes first.
_STATES: dict[str, str] = {
    UpgradeState.STALLED: "bold red",
    "RolloutStalled": "bold red",
    UpgradeState.DRIFTED: "yellow",
    UpgradeState.HELD: "yellow",
    "RolloutHeld": "yellow",
    UpgradeState.UPGRADING: "cyan",
    "RollingOut": "cyan",
    UpgradeState.PENDING: "cyan",
    "RolloutPending": "cyan",
    UpgradeState.UNKNOWN: "magenta",
    UpgradeState.PROVISIONING: "",
    UpgradeState.DELETING: "",
    UpgradeState.UP_TO_DATE: "green",
}
_HEALTH = {Health.UNAVAILABLE: "bold red", Health.DEGRADED: "yellow", Health.UNKNOWN: "dim"}
_CLASS_STATES = {ClassState.BROKEN: "bold red", ClassState.VALID: "green"}
_SEVERITIES = {Severity.ERROR: "bold red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_EVIDENCE = {Evidence.RUNNING: "", Evidence.JOINING: " joining", Evidence.UNCONFIRMED: " unconfirmed"}
_NEVER_WRAPS = 1_000_000


class _Note(NamedTuple):
    owner: Text
    label: Text
    text: str
    advice: str = ""


def print_report(
    report: FleetReport | FleetListing, file: IO[str], *, only: ClusterReport | None = None
) -> None:
    """With `only`, the report's one cluster, its groups and all its waits are shown too."""
    console = Console(file=file, highlight=False)
    if not console.is_terminal:
        console.width = _NEVER_WRAPS
    printer = _Printer(console, several_sources=len(report.sources) > 1)
    listed: Sequence[Cluster] = report.clusters
    clusters = sorted(listed, key=lambda cluster: list(_STATES).index(_state_name(cluster.change)))
    printer.table(
        ("CLUSTER", "STATE", "HEALTH", "TARGET", "CONTROL PLANE", "WORKERS"),
        [printer.cluster_row(cluster) for cluster in clusters],
    )
    if only:
        printer.table(("GROUP", "ACTIVITY", "TARGET", "AT TARGET", "RUNS"), printer.group_rows(only))
    printer.table(
        ("CLUSTERCLASS", "STATE", "CLUSTERS", "OUTDATED REFS"),
        [printer.class_row(found) for found in report.cluster_classes],
    )
    printer.notes(
        "CAUSE", [note for cluster in clusters for note in printer.causes(cluster, None if only else 1)]
    )
    printer.notes("FINDING", list(printer.findings(report)))
    console.print(_summary(report))


def _state_name(status: UpgradeStatus | RolloutStatus) -> str:
    if isinstance(status, UpgradeStatus):
        return status.state
    return "RollingOut" if status.state is RolloutState.ROLLING else f"Rollout{status.state}"


def _is_well(cluster: Cluster) -> bool:
    only_notes = all(found.severity is Severity.INFO for found in cluster.findings)
    return cluster.health is Health.HEALTHY and only_notes and not cluster.stale


def _text(text: str | None, style: str = "") -> Text:
    """Plain text, so that Rich never reads a cluster's text as markup."""
    return Text(one_line(text or "") or "-", style)


class _Printer:
    def __init__(self, console: Console, *, several_sources: bool) -> None:
        self._console = console
        self._several_sources = several_sources

    def table(self, headers: Sequence[str], rows: list[Row]) -> None:
        if not rows:
            return
        columns = [Column(header, overflow="fold") for header in headers]
        # A name that is broken in two cannot be copied, so other columns give way first.
        columns[0].no_wrap = max(row[0].cell_len for row in rows) <= self._console.width // 3
        table = Table(*columns, box=None, pad_edge=False, header_style="bold")
        for row in rows:
            table.add_row(*row)
        self._print(table)

    def notes(self, heading: str, notes: list[_Note]) -> None:
        """Paragraphs in a terminal, where a third column would be too narrow for sentences."""
        if not self._console.is_terminal:
            rows: list[Row] = [
                (note.owner, note.label, _text(f"{note.text} {note.advice}")) for note in notes
            ]
            self.table(("NAME", heading, "DETAIL"), rows)
        elif notes:
            lines: list[RenderableType] = [Text(f"{heading}S", "bold")]
            for note in notes:
                lines += [note.owner + "  " + note.label, Padding.indent(_text(note.text), 4)]
                lines += [Padding.indent(_text(note.advice, "dim"), 4)] if note.advice else []
            self._print(Group(*lines))

    def _print(self, block: RenderableType) -> None:
        with self._console.capture() as captured:
            self._console.print(block)
        self._console.file.writelines(f"{line.rstrip()}\n" for line in (*captured.get().splitlines(), ""))

    def cluster_row(self, cluster: Cluster) -> Row:
        upgrade, distribution = cluster.upgrade, cluster.distribution
        state_name = _state_name(cluster.change)
        unearned = state_name == UpgradeState.UP_TO_DATE and not _is_well(cluster)
        state = [_text(state_name, "" if unearned else _STATES[state_name])]
        if cluster.change.percent is not None:
            state[0].append(f" {cluster.change.percent}%")
        if cluster.stale:
            state.append(_text("stale", "magenta"))
        if cluster.incomplete:
            state.append(_text("incomplete", "dim"))
        targets = [_text(upgrade.target_version)] if upgrade.target_version else []
        control_plane = _bar(cluster.control_plane)
        if distribution and distribution.target_version:
            targets.append(_text(f"{distribution.name} {distribution.target_version}"))
        if distribution and distribution.version:
            control_plane.append(_text(f"{distribution.name} {distribution.version}"))
        return (
            self._name(cluster.source, cluster.namespace, cluster.name),
            self._cell(state),
            _text(cluster.health, _HEALTH.get(cluster.health, "")),
            self._cell(targets),
            self._cell(control_plane or [_text("unknown", "dim")]),
            self._cell(_bar(cluster.workers)),
        )

    def group_rows(self, cluster: ClusterReport) -> list[Row]:
        return [
            (
                _text("/".join(filter(None, (part.kind, part.name))) or "Control plane"),
                _text(part.activity),
                _text(part.target_version),
                _text(_at_target(part.progress)),
                self._cell(_bar(part)),
            )
            for part in cluster.parts
        ]

    def class_row(self, found: ClassReport) -> Row:
        refs = (f"{ref.kind} ({ref.current} to {ref.latest})" for ref in found.outdated_refs)
        outdated = [_text(ref) for ref in dict.fromkeys(refs)]
        return (
            self._name(found.source, found.namespace, found.name),
            _text(found.state, _CLASS_STATES.get(found.state, "yellow")),
            _text(str(len(found.clusters))),
            self._cell(outdated or ([] if found.outdated_refs_from else [_text("unknown", "dim")])),
        )

    def causes(self, cluster: Cluster, most_waits: int | None) -> Iterator[_Note]:
        name = self._name(cluster.source, cluster.namespace, cluster.name)
        if rollout := cluster.rollout:
            yield _Note(name, _text("Rollout", _STATES[_state_name(rollout)]), "; ".join(rollout.reasons))
        waiting = [status for status in (cluster.rollout, cluster.upgrade) if status and status.waiting_on]
        waits = {
            wait: _STATES[_state_name(status)]
            for status in waiting
            for wait in status.waiting_on[:most_waits]
        }
        for wait, style in waits.items():
            since = f" (since {stamp(wait.since)})" if wait.since else ""
            text = f"{wait.object.kind} {wait.object.name}: {wait.message}{since}"
            yield _Note(name, _text(wait.reason, style), text, f"See: {wait.kubectl}")
        unwell = cluster.health in (Health.DEGRADED, Health.UNAVAILABLE)
        if unwell and cluster.health_reason not in (None, *(wait.message for wait in waits)):
            yield _Note(name, _text(cluster.health, _HEALTH[cluster.health]), str(cluster.health_reason))
        if (cause := cluster.upgrade.cause) and not cluster.missing:
            text = f"{cause.object.kind} {cause.object.name}: {cause.message}"
            yield _Note(name, _text(cluster.upgrade.state), text, f"See: {cause.kubectl}")
        if cluster.missing:
            yield _Note(
                name, _text("Incomplete", "magenta"), " ".join(gap.message for gap in cluster.missing)
            )

    def findings(self, report: FleetReport | FleetListing) -> Iterator[_Note]:
        for row in sorted(findings_of(report), key=lambda row: list(Severity).index(row.finding.severity)):
            found = row.finding
            label = _text(f"{found.severity} {found.code}", _SEVERITIES[found.severity])
            yield _Note(self._name(row.source, row.namespace, row.name), label, found.message, found.action)

    def _name(self, source: str, namespace: str | None, name: str | None) -> Text:
        parts = (source if self._several_sources or name is None else None, namespace, name)
        return _text("/".join(filter(None, parts)))

    def _cell(self, parts: list[Text]) -> Text:
        """A terminal has more room downwards, whereas grep and awk want a row on one line."""
        return Text("\n" if self._console.is_terminal else ", ").join(parts) if parts else _text(None, "dim")


def _at_target(progress: Progress) -> str:
    return "unknown" if progress.desired is None else f"{progress.at_target} of {progress.desired}"


def _bar(side: SideSummary) -> list[Text]:
    entries = []
    for segment in side.segments:
        entry = _text(segment.version or "unknown", "" if segment.evidence is Evidence.RUNNING else "dim")
        shown = segment.version or segment.evidence is Evidence.JOINING
        if count := f"{segment.replicas or ''}{_EVIDENCE[segment.evidence] if shown else ''}".strip():
            entry.append(f" ({count})", "dim")
        entries.append(entry)
    return entries


def _summary(report: FleetReport | FleetListing) -> Text:
    states = Counter(_state_name(cluster.change) for cluster in report.clusters)
    total = len(report.clusters)
    summary = Text(f"{total} cluster{'' if total == 1 else 's'}")
    if read_at := max(filter(None, (source.observed_at for source in report.sources)), default=None):
        summary.append(f" at {stamp(read_at)}")
    counts = [Text(f"{states[state]} {state}", style) for state, style in _STATES.items() if states[state]]
    summary += Text(": " if counts else "") + Text(", ").join(counts) + "."
    if failed := [source.name for source in report.sources if source.observed_at is None]:
        summary.append(f" Not read: {one_line(', '.join(failed))}.", "bold red")
    return summary
