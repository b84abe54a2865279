"""The cells of a cluster's row in a list. A refresh draws mostly the same rows again, so cells are kept."""

from datetime import datetime
from enum import Enum
from functools import lru_cache

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.reports import ClusterSummary, Distribution, RolloutState
from collector.rules.goals.machines import MachineInTheWay
from dashboard.pages import bars, causes, markup, wording
from dashboard.pages.badges import badge_of
from dashboard.pages.links import with_query
from dashboard.queries.addresses import Address, path_of
from dashboard.queries.answers import WaveCluster

_KEPT = 2048


def label_cells(labels: dict[str, str], keys: tuple[str, ...]) -> SafeString:
    return _label_cells(tuple((key, labels.get(key, "")) for key in keys))


@lru_cache(_KEPT)
def _label_cells(labels: tuple[tuple[str, str], ...]) -> SafeString:
    return format_html_join("", '<td data-label="{}" class="owner">{}</td>', labels)


def state_badge(cluster: ClusterSummary, state: Enum) -> SafeString:
    return markup.drawn(causes.earned_badge(cluster, state))


def state_cell(cluster: ClusterSummary, state: Enum, now: datetime, ready: bool | None = None) -> SafeString:
    """`ready` is set for a cluster that a wave has not asked yet, whose percentage is of another upgrade."""
    note = markup.NOTHING
    percent = (cluster.change if isinstance(state, RolloutState) else cluster.upgrade).percent
    if cluster.stale:
        note = markup.as_of(cluster.observed_at, now)
    elif percent is not None and ready is None:
        note = _percent(badge_of(state).tone, percent)
    return _state_cell(state_badge(cluster, state), note)


@lru_cache(_KEPT)
def _state_cell(badge: SafeString, note: SafeString) -> SafeString:
    return format_html("<td>{}{}</td>", badge, note)


@lru_cache(_KEPT)
def _percent(tone: str, percent: int) -> SafeString:
    return format_html(
        '<span class="percent {0}"><progress aria-hidden="true" max="100" value="{1}"></progress>{1}%</span>',
        tone,
        percent,
    )


def versions_cell(cluster: ClusterSummary) -> SafeString:
    """What could not be read is not shown as empty."""
    no_workers = cluster.workers.progress.desired == 0 and not cluster.incomplete
    return _versions_cell(
        bars.bar(cluster.control_plane.segments, "no version reported"),
        bars.bar(cluster.workers.segments, "no workers" if no_workers else "no version reported"),
    )


@lru_cache(_KEPT)
def _versions_cell(control_plane: SafeString, workers: SafeString) -> SafeString:
    return format_html(
        '<td class="versions"><div class="sides">'
        '<abbr title="Control plane">CP</abbr>{}<abbr title="Workers">W</abbr>{}</div></td>',
        control_plane,
        workers,
    )


def target_cell(cluster: ClusterSummary) -> SafeString:
    return _target_cell(cluster.upgrade.target_version, cluster.distribution)


@lru_cache(_KEPT)
def _target_cell(target: str | None, distribution: Distribution | None) -> SafeString:
    own = distribution and format_html(
        ' <span class="under distribution">{} {}</span>',
        distribution.name,
        distribution.target_version or distribution.version or "",
    )
    chip = bars.chip(target) if target or not distribution else ""
    return format_html('<td data-label="Target">{}{}</td>', chip, own or "")


def progress_cell(cluster: ClusterSummary, now: datetime) -> SafeString:
    change = cluster.change
    if change.last_progress_at is None:
        return _progress_cell(markup.NOTHING, None)
    left = change.estimate and wording.span(change.estimate.seconds_left)
    return _progress_cell(markup.ago(change.last_progress_at, now), left)


@lru_cache(_KEPT)
def _progress_cell(last: SafeString, left: str | None) -> SafeString:
    to_go = format_html('<span class="under">{} to go</span>', left) if left else ""
    return format_html('<td data-label="Last progress" class="nowrap">{}{}</td>', last, to_go)


def machines_in_the_way(cluster: WaveCluster, at: datetime | None) -> SafeString:
    if not cluster.machines_in_the_way:
        return markup.NOTHING
    address = Address(cluster.source, cluster.namespace, cluster.name)
    listed, total = cluster.machines_in_the_way, cluster.machines_in_the_way_total
    return _machines_in_the_way(listed, total, path_of("machines"), address, at)


@lru_cache(_KEPT)
def _machines_in_the_way(
    listed: tuple[MachineInTheWay, ...], total: int, page: str, address: Address, at: datetime | None
) -> SafeString:
    machines = ((machine.name, machine.value or "reports no value") for machine in listed)
    return format_html(
        '<div class="small in-the-way">{}{} in the way · <a class="underlined" href="{}">All its Machines</a>'
        "</div>",
        format_html_join("", '<div>{} <span class="muted">{}</span></div>', machines),
        wording.counted(total, "Machine"),
        with_query(page, {**address._asdict(), "at": at}),
    )
