"""Small pieces of HTML that a page repeats hundreds of times, where a template each would be too slow.

Every value goes through `format_html`, so text from a cluster stays text.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from django.utils.dateformat import format as date_format
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.reports import (
    Bucket,
    Change,
    ChangeKind,
    ConditionReport,
    MachineReport,
    Meaning,
    VersionCount,
)
from dashboard.pages import wording
from dashboard.pages.badges import Badge, badge_of, in_display_order
from dashboard.pages.bars import chip, counted_chip
from dashboard.pages.links import Addressed
from dashboard.queries.addresses import Address, pages_of
from dashboard.queries.machine_answers import SoftwareTotal

NOTHING = SafeString("")
_LONGEST_SOURCE = 24
# A refresh draws mostly the same rows again, so this many of each piece are kept.
_KEPT = 2048
_CONCERN = {meaning: rank for rank, meaning in enumerate(in_display_order(Meaning))}


@lru_cache
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


# Typed, because members of different enums that are spelled alike are equal.
@lru_cache(maxsize=256, typed=True)
def labelled(state: Enum, style: str, word: str | None = None) -> SafeString:
    look = badge_of(state)
    # Another word, such as a condition's True, does not say whether that is good.
    text = format_html('{}<span class="unseen"> ({})</span>', word, look.word) if word else look.word
    return format_html('<span class="{} {}">{}{}</span>', style, look.tone, icon(look.icon), text)


def badge(state: Enum) -> SafeString:
    return labelled(state, "badge")


@lru_cache
def drawn(look: Badge) -> SafeString:
    return format_html('<span class="badge {}">{}{}</span>', look.tone, icon(look.icon), look.word)


def mark(state: Enum) -> SafeString:
    return labelled(state, "mark")


@lru_cache(_KEPT)
def _time(time: datetime, text: str, shows: str, source: str = "") -> SafeString:
    """`shows` and `source` tell `static/capiscope/ages.js` how to keep the text current."""
    return format_html(
        '<time datetime="{}" data-shows="{}"{} title="{}">{}</time>',
        wording.rfc3339(time),
        shows,
        format_html(' data-source="{}"', source) if source else "",
        wording.exact(time),
        text,
    )


def ago(time: datetime | None, now: datetime) -> SafeString:
    if time is None:
        return SafeString("never")
    return _time(time, wording.relative(time, now), "ago" if time < now else "deadline")


def day(time: datetime) -> SafeString:
    parts = wording.rfc3339(time), wording.exact(time), date_format(time, "j M Y")
    return format_html('<time datetime="{}" title="{}">{}</time>', *parts)


def age(time: datetime, now: datetime) -> SafeString:
    return _time(time, wording.span((now - time).total_seconds()), "span")


def last_read(source: str, time: datetime | None, now: datetime) -> SafeString:
    """Unlike other times, this one moves with each poll of the source, also if the poll finds nothing."""
    return _time(time, wording.relative(time, now), "ago", source) if time else SafeString("never")


def as_of(time: datetime | None, now: datetime) -> SafeString:
    """Marks a row whose source is stale."""
    return format_html('<span class="under toned warn">as of {}</span>', ago(time, now))


def place(item: Addressed) -> SafeString:
    return _place(item.source, item.namespace)


@lru_cache(_KEPT)
def _place(source: str, namespace: str) -> SafeString:
    """Under a name in a list. A long source keeps its end, where EKS and GKE put the cluster's name."""
    if len(source) > _LONGEST_SOURCE:
        source = format_html(
            '<span class="nowrap" title="{}">…{}</span>', source, source[1 - _LONGEST_SOURCE :]
        )
    return format_html('<span class="under">{} · {}</span>', namespace, source)


def name_cell(cluster: Addressed, at: datetime | None) -> SafeString:
    return _name_cell(pages_of("cluster"), Address(cluster.source, cluster.namespace, cluster.name), at)


@lru_cache(_KEPT)
def _name_cell(base: str, address: Address, at: datetime | None) -> SafeString:
    parts = address.under(base, at), address.name, place(address)
    return format_html('<th scope="row"><a class="name" href="{}">{}</a>{}</th>', *parts)


@lru_cache(_KEPT)
def gist_line(message: str) -> SafeString:
    """A message cut to one line, with the whole text as its tooltip."""
    return format_html('<span class="under line" title="{}">{}</span>', message, wording.gist(message))


def software_totals(totals: Iterable[SoftwareTotal]) -> SafeString:
    return format_html("<ul>{}</ul>", SafeString("".join(map(_software_total, totals))))


@lru_cache(_KEPT)
def _software_total(total: SoftwareTotal) -> SafeString:
    value = format_html(
        '<span class="{}">{}</span>', "" if total.value else "muted", total.value or "unknown"
    )
    return format_html('<li><a href="{}">{} <b>{}</b></a></li>', total.url, value, f"{total.machines:,}")


def counts(entries: Sequence[VersionCount]) -> SafeString:
    chips = format_html_join(" ", "{}", ((counted_chip(each.version, each.replicas),) for each in entries))
    return chips or SafeString("none")


class Conditions(NamedTuple):
    notable: list[ConditionReport]
    fine: list[ConditionReport]


def by_concern(conditions: Iterable[ConditionReport]) -> Conditions:
    found = Conditions([], [])
    for condition in sorted(conditions, key=lambda each: _CONCERN[each.meaning]):
        is_fine = condition.meaning in (Meaning.GOOD, Meaning.NEUTRAL)
        (found.fine if is_fine else found.notable).append(condition)
    return found


def problems(conditions: Iterable[ConditionReport]) -> list[ConditionReport]:
    return [each for each in conditions if each.meaning in (Meaning.BAD, Meaning.WARNING)]


def worst_mark(conditions: Iterable[ConditionReport]) -> SafeString:
    if not (found := by_concern(problems(conditions)).notable):
        return NOTHING
    return format_html("<br>{}", labelled(found[0].meaning, "mark", wording.counted(len(found), "problem")))


def condition_row(condition: ConditionReport, now: datetime) -> SafeString:
    notes = (condition.reason, condition.severity, "describes an older spec" if condition.stale else None)
    changed, message = condition.last_transition_time, condition.message
    return format_html(
        '<li><div class="inline"><b>{}</b>{}<span class="muted">{}</span>{}</div>{}</li>',
        condition.type,
        labelled(condition.meaning, "badge", condition.status),
        " · ".join(filter(None, notes)),
        format_html('<span class="end">{}</span>', ago(changed, now)) if changed else "",
        format_html('<p class="message">{}</p>', message) if message else "",
    )


def condition_list(conditions: Iterable[ConditionReport], now: datetime) -> SafeString:
    rows = format_html_join("", "{}", ((condition_row(each, now),) for each in conditions))
    return format_html('<ul class="rows conditions">{}</ul>', rows)


def standing(machine: MachineReport) -> SafeString:
    """The right version is no good news of a Machine that is yet to be replaced."""
    if machine.outdated and machine.bucket is Bucket.AT_TARGET:
        return format_html('<span class="mark quiet">{}Outdated</span>', icon("cycle"))
    return mark(machine.bucket)


def machine_versions(machine: MachineReport) -> SafeString:
    absent = SafeString('<span class="muted">not stated</span>')
    return format_html_join(
        "",
        '<span><span class="unseen">{}</span> {}</span>',
        (
            (label, chip(version) if version else absent)
            for label, version in (("Kubelet", machine.kubelet_version), ("Declared", machine.spec_version))
        ),
    )


def machine_names(machines: Iterable[MachineReport]) -> SafeString:
    return format_html_join(
        "",
        '<li>{}<span class="under">{}</span><span class="under">{}</span></li>',
        ((machine.name, _whereabouts(machine), _software(machine)) for machine in machines),
    )


def _whereabouts(machine: MachineReport) -> str:
    node = f"Node {machine.node_name}" if machine.node_name not in (None, machine.name) else None
    return " · ".join(filter(None, (node, machine.failure_domain, machine.provider_id)))


def _software(machine: MachineReport) -> str:
    return " · ".join(
        filter(None, (machine.os_image, machine.kernel_version, machine.container_runtime_version))
    )


def told(change: Change) -> SafeString:
    """One entry of a history, as a phrase."""
    before, after = change.before or "none", change.after or "none"
    if change.kind in (ChangeKind.SEEN, ChangeKind.STATE):
        before, after = wording.words(before), wording.words(after)
    match change.kind:
        case ChangeKind.SEEN:
            return format_html("<b>First seen</b> {}", after)
        case ChangeKind.STATE if change.before is None:
            return format_html("<b>State</b> {}", after)
        case ChangeKind.ROLLOUT if not (change.before and change.after):
            return format_html("<b>Rollout</b> {}", f"began: {after}" if change.after else "ended")
        case ChangeKind.GONE:
            return SafeString("<b>Gone</b>")
        case ChangeKind.TARGET:
            subject = f" of {change.subject}" if change.subject else ""
            return format_html("<b>Target</b>{} {} → {}", subject, chip(change.before), chip(change.after))
        case ChangeKind.CONDITION if change.before in (None, change.after):
            return format_html("<b>Condition</b> {} is {}", change.subject, after)
        case ChangeKind.CONDITION:
            return format_html("<b>Condition</b> {} {} → {}", change.subject, before, after)
    return format_html("<b>{}</b> {} → {}", change.kind.value, before, after)
