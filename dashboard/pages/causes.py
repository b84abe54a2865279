"""The cell of a list that says why a cluster is not green."""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.reports import Cause, ClusterBase, Health, RolloutState, Severity, UpgradeState
from dashboard.pages import markup
from dashboard.pages.badges import Badge, badge_of
from dashboard.pages.wording import is_ill, wait_title, words
from dashboard.queries.trouble import URGENT_WARNINGS

_STATE_TITLES = {UpgradeState.DRIFTED: "Off target", UpgradeState.UNKNOWN: "Unconfirmed"}
# In these states, waiting is the normal course of things.
_ROUTINE = (UpgradeState.UPGRADING, RolloutState.ROLLING, UpgradeState.PROVISIONING, UpgradeState.DELETING)


class Reason(NamedTuple):
    title: str
    message: str
    # Findings have none, nor have the reports that an older release stored.
    cause: Cause | None = None
    tone: str = ""


def reasons_of(cluster: ClusterBase) -> list[Reason]:
    """The most telling first. A Warning that can wait is given only alone, and an Info never."""
    warnings = [found for found in cluster.findings if found.severity is Severity.WARNING]
    # End of life is true of whole minors, so any other finding says more about this cluster.
    particular_first = sorted(warnings, key=lambda found: found.code.startswith("EndOfLife"))
    serious = list(_serious_reasons(cluster))
    return serious + [
        Reason(words(found.code), found.message, tone="warn" if found.code in URGENT_WARNINGS else "")
        for place, found in enumerate(particular_first)
        if found.code in URGENT_WARNINGS or not (serious or place)
    ]


def earned_badge(cluster: ClusterBase, state: Enum) -> Badge:
    """A cluster that has arrived is green only if it is freshly read, and nothing is wrong with it."""
    badge = badge_of(state)
    if state is not UpgradeState.UP_TO_DATE and badge.tone != "good":
        return badge
    is_well = not (cluster.stale or reasons_of(cluster))
    return badge._replace(tone="good" if is_well else "quiet")


def _serious_reasons(cluster: ClusterBase) -> Iterator[Reason]:
    upgrade, change, badge = cluster.upgrade, cluster.change, badge_of(cluster.health)
    health = Reason(badge.word, cluster.health_reason or "", cluster.health_cause, badge.tone)
    for wait in change.waiting_on[:1]:
        routine = change.state in _ROUTINE and not is_ill(cluster)
        yield Reason(wait_title(wait.reason), wait.message, wait, "quiet" if routine else "")
    if is_ill(cluster):
        yield health
    yield from (
        Reason(words(f.code), f.message, tone="bad") for f in cluster.findings if f.severity is Severity.ERROR
    )
    if upgrade.cause:
        yield Reason(_STATE_TITLES[upgrade.state], upgrade.cause.message, upgrade.cause)
    elif upgrade.state is UpgradeState.UNKNOWN:
        yield Reason(
            "Unconfirmed", cluster.missing[0].message if cluster.missing else "Part of it reports no version"
        )
    if cluster.health is Health.UNKNOWN and not (change.waiting_on and change.state in _ROUTINE):
        yield health


def cause_summary(cluster: ClusterBase, now: datetime) -> SafeString:
    summary = _reasons_summary(reasons_of(cluster), now)
    if (rollout := cluster.rollout) is None:
        return summary
    # The state beside this cell names the rollout, unless an upgrade takes its place there.
    title = "Rollout" if cluster.change is rollout else badge_of(rollout.state).word
    return summary + markup.gist_line(f"{title}: {'; '.join(rollout.reasons)}")


def _reasons_summary(reasons: list[Reason], now: datetime) -> SafeString:
    if not reasons:
        return markup.NOTHING
    since = (cause := reasons[0].cause) and cause.since
    return _drawn_reasons(tuple(reasons), markup.age(since, now) if since else None)


@lru_cache(2048)
def _drawn_reasons(reasons: tuple[Reason, ...], age: SafeString | None) -> SafeString:
    """The first reason in full, and the titles of the rest. It opens to the kubectl line."""
    titles = format_html_join(
        " ", '<b class="{}">{}</b>', ((r.tone and f"toned {r.tone}", r.title) for r in reasons)
    )
    if (cause := reasons[0].cause) is None:
        return format_html('<span class="titles">{}</span> {}', titles, markup.gist_line(reasons[0].message))
    return format_html(
        '<details class="why"><summary><span class="titles">{} {}</span> {} '
        '<span class="under line object">{} {}</span></summary><div class="command"><code>{}</code>'
        '<button type="button" class="copy">Copy</button></div></details>',
        titles,
        format_html('<span class="muted small">for {}</span>', age) if age else "",
        markup.gist_line(cause.message),
        cause.object.kind,
        cause.object.name,
        cause.kubectl,
    )
