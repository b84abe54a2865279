"""Offers the wording and markup of `dashboard.pages` to templates."""

from collections.abc import Mapping
from datetime import datetime
from enum import Enum
from functools import lru_cache

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.reports import (
    ChangeRecord,
    ClusterSummary,
    Health,
    Outcome,
    RolloutRecord,
    RolloutState,
    SideSummary,
)
from dashboard.pages import bars, causes, cluster_cells, links, markup, plans, wording
from dashboard.pages.badges import badge_of, badge_of_event
from dashboard.pages.page_request import Pager
from dashboard.queries.addresses import Address, path_of
from dashboard.queries.answers import ClusterCount, FleetEvent
from dashboard.queries.plan_answers import PlanRow

register = template.Library()

for _function in (
    *(markup.icon, markup.badge, markup.mark, markup.ago, markup.age, markup.counts, markup.told),
    *(markup.day, markup.by_concern, markup.problems, markup.worst_mark, markup.condition_row),
    *(markup.machine_names, markup.machine_versions, markup.place, markup.as_of, bars.chip),
    *(markup.software_totals, cluster_cells.label_cells, cluster_cells.state_badge),
    *(cluster_cells.target_cell, cluster_cells.progress_cell, cluster_cells.machines_in_the_way),
    *(markup.name_cell, markup.gist_line, markup.condition_list, markup.standing, wording.reach_verdict),
    *(wording.counted, wording.words, wording.span, wording.exact, wording.rfc3339, wording.clock_time),
    *(wording.gist, wording.wait_title, causes.cause_summary, wording.class_verdict, wording.progress_words),
    *(plans.plan_tone, plans.plan_badge, plans.plan_sentence),
    *(plans.selection, plans.ring_bar, plans.cause_title, plans.worst_first, plans.row_troubles),
):
    register.filter(_function.__name__, _function)
register.filter("segments_bar", bars.bar)


@register.filter
def tone(state: Enum) -> str:
    return badge_of(state).tone


@register.filter
def word(state: Enum) -> str:
    return badge_of(state).word


@register.filter
def event_mark(event: FleetEvent) -> SafeString:
    look = badge_of_event(event.type, event.reason)
    return label(f"mark {look.tone}", look.icon, look.word)


@register.filter
def count_link(count: ClusterCount) -> str:
    number = grouped(count.clusters)
    return format_html('<a href="{}#clusters">{}</a>', count.url, number) if count.url else number


@register.filter
def label_headings(keys: tuple[str, ...]) -> SafeString:
    return columns(*keys)


@register.filter
def label_line(labels: dict[str, str], keys: tuple[str, ...]) -> SafeString:
    """In place of columns, in a list that is no table."""
    text = " · ".join(f"{key}={labels[key]}" for key in keys if key in labels)
    return format_html('<span class="under">{}</span>', text) if text else markup.NOTHING


@register.filter
def current(chosen: bool) -> SafeString:
    return SafeString(' aria-current="true"' if chosen else "")


@register.filter
def share(pager: Pager, noun: str) -> str:
    return wording.out_of(pager.total, pager.whole, noun)


@register.filter
def grouped(number: int) -> str:
    return f"{number:,}"


@register.filter
def bar(side: SideSummary) -> SafeString:
    return bars.bar(side.segments, "no Machines" if side.progress.desired == 0 else "no version reported")


@register.simple_tag(takes_context=True)
def first_cells(
    context: Context, cluster: ClusterSummary, state: Enum, ready: bool | None = None
) -> SafeString:
    """The cells that the fleet and a wave have in common."""
    return (
        markup.name_cell(cluster, context["at"])
        + cluster_cells.label_cells(cluster.labels, context["label_keys"]())
        + cluster_cells.state_cell(cluster, state, context["now"], ready)
        + cluster_cells.versions_cell(cluster)
    )


@register.filter
def outcome_badge(record: ChangeRecord) -> SafeString:
    rolling = isinstance(record, RolloutRecord) and record.outcome is Outcome.IN_PROGRESS
    return markup.badge(RolloutState.ROLLING if rolling else record.outcome)


@register.filter
def outcome_word(outcome: Outcome, noun: str) -> str:
    rolling = noun == "rollout" and outcome is Outcome.IN_PROGRESS
    return badge_of(RolloutState.ROLLING if rolling else outcome).word


@register.filter
def position_badge(row: PlanRow) -> SafeString:
    """Green only if nothing is wrong with the cluster."""
    look = badge_of(row.position)
    unearned = look.tone == "good" and (row.health is not Health.HEALTHY or plans.row_troubles(row))
    return markup.drawn(look._replace(tone="quiet") if unearned else look)


@register.filter
def took(record: ChangeRecord, until: datetime) -> str:
    length = wording.span((until - record.started_at).total_seconds())
    return length if record.start_witnessed else f"about {length}"


@register.filter
def until(start: datetime, end: datetime) -> str:
    """The length of a period. The browser would go on counting an `age`."""
    return wording.span((end - start).total_seconds())


@register.filter
def qualified(report: links.Addressed) -> str:
    return f"{report.namespace}/{report.name}"


@register.filter
def selecting(key: str, value: str) -> str:
    return f"{key}={value}"


@register.filter
def cluster_url(cluster: links.Addressed, at: datetime | None) -> str:
    return links.detail_url("cluster", cluster, at)


@register.filter
def record_cell(record: links.Addressed, times: Mapping[Address, datetime | None]) -> SafeString:
    """A record outlives its cluster. `times`, from `viewing_times`, has the clusters that have a page."""
    address = Address(record.source, record.namespace, record.name)
    if address in times:
        return markup.name_cell(record, times[address])
    return format_html(
        '<th scope="row"><span class="name">{}</span>{}</th>', record.name, markup.place(record)
    )


@register.filter
def class_url(report: links.Addressed, at: datetime | None) -> str:
    return links.detail_url("class", report, at)


@register.simple_tag(takes_context=True)
def link(context: Context, page: str, **query: object) -> str:
    """Another page, at the same time as this one."""
    return links.with_query(path_of(page), {**query, "at": context["at"]})


@register.simple_tag(takes_context=True)
def plan_link(context: Context, name: str) -> str:
    return links.with_query(reverse("plan", args=(name,)), {"at": context["at"]})


@register.simple_tag(takes_context=True)
def plan_clusters(context: Context, plan: plans.AnyPlan, **query: object) -> str:
    return links.with_query(reverse("plan-clusters", args=(plan.name,)), {**query, "at": context["at"]})


@register.simple_tag(takes_context=True)
def here(context: Context, **changes: object) -> str:
    return links.changed(context["request"], **changes)


@register.simple_tag(takes_context=True)
def fact(context: Context, term: str, value: object) -> SafeString:
    """An entry of a description list, left out if there is no value. A time is shown by its age."""
    if value in (None, ""):
        return markup.NOTHING
    shown = markup.ago(value, context["now"]) if isinstance(value, datetime) else value
    return format_html("<div><dt>{}</dt><dd>{}</dd></div>", term, shown)


@register.simple_tag(takes_context=True)
def last_read(context: Context, source: str, time: datetime | None) -> SafeString:
    return markup.last_read(source, time, context["now"])


@register.simple_tag
@lru_cache
def label(classes: str, icon: str, text: str) -> SafeString:
    """A badge or mark for something that is not a state."""
    return format_html('<span class="{}">{}{}</span>', classes, markup.icon(icon), text)


@register.simple_tag
def columns(*headings: str) -> SafeString:
    return format_html_join("", '<th scope="col">{}</th>', zip(headings))


@register.simple_tag(takes_context=True)
def sorting(context: Context, label: str, key: str, gloss: str = "") -> SafeString:
    """A column heading. Clicks go up, down, and back to the default order. Phones leave out the gloss."""
    direction, following = {key: ("ascending", f"-{key}"), f"-{key}": ("descending", None)}.get(
        context["filters"].sort, (None, key)
    )
    return format_html(
        '<th scope="col"{}><a href="{}">{}{}</a></th>',
        format_html(' aria-sort="{}"', direction) if direction else "",
        links.changed(context["request"], sort=following),
        label,
        format_html('<span class="gloss">: {}</span>', gloss) if gloss else "",
    )
