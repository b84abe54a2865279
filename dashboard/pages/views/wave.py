"""One goal on many clusters: the gate's verdict, and what stands in the way."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.encoding import escape_uri_path

from collector.durations import duration_text
from collector.objects.version import parse_version
from collector.rules.goals.verdict import Position
from dashboard.pages import bars
from dashboard.pages.badges import badge_of, in_display_order
from dashboard.pages.charts import Chart, share_chart
from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.label_table import label_table
from dashboard.pages.links import changed, given
from dashboard.pages.page_request import PageRequest, is_refresh
from dashboard.queries import wave as waves
from dashboard.queries import whole_lists
from dashboard.queries.answers import Stall, Wave
from dashboard.queries.goal_parameters import (
    ACCEPT_UNCONFIRMED,
    GATE,
    GOAL,
    GOALS,
    HEALTHY,
    POSITION,
    PROOFS,
    SOAK,
    SOAK_TOLERANCE,
    WAVE,
    terms_of,
)
from dashboard.queries.label_totals import wave_with_links
from dashboard.queries.menus import menu_options
from dashboard.queries.parameters import (
    BY_LABEL,
    NAME,
    NAME_SEARCH,
    NAMESPACE,
    PAGING,
    SELECTOR,
    SOURCE,
    TIME,
)
from dashboard.queries.soak_words import proof_sentence

# The parameters that choose which clusters are listed. They leave the verdict alone.
_LISTING = dict.fromkeys(name for name in WAVE if name not in GATE)
_GATE_FLAGS = (SOURCE, NAMESPACE, NAME)


class Tile(NamedTuple):
    position: Position
    clusters: int
    url: str
    chosen: bool


class GoalField(NamedTuple):
    name: str
    label: str
    value: str
    placeholder: str
    error: str | None


def wave(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**WAVE, **PAGING, **BY_LABEL}, "wave")
    menus = menu_options(page.fleet, WAVE, whole_lists.clusters(page.fleet, page.filters))
    versions = menus[GOAL.name]
    newest = parse_version(versions[0]) if versions else None
    has_goal = any(GOALS[name].is_goal for name in GOALS.keys() & request.GET.keys())
    if newest and not has_goal and not is_refresh(request):
        return redirect(changed(request, version=newest.line))
    bar = filter_bar(request, page.form, menus, first=[SELECTOR], last=[NAME_SEARCH])
    # The goal has controls of its own, and clearing the filters leaves it alone.
    extras = [extra for extra in bar.extras if extra.name not in (ACCEPT_UNCONFIRMED.name, *PROOFS)]
    narrowing = given(request, (WAVE | page.form.labels).keys() - GOALS.keys() - PROOFS.keys() - TIME.keys())
    bar = bar._replace(
        extras=extras, clear=changed(request, **dict.fromkeys(narrowing)) if narrowing else None
    )
    suggestions = [newest._replace(minor=newest.minor + 1).line, *versions] if newest else []
    form: dict[str, Any] = {
        "bar": bar,
        "suggestions": suggestions,
        "goal_fields": list(_goal_fields(page)),
        "accepts_unconfirmed": page.filters[ACCEPT_UNCONFIRMED] == "true",
        "asks_healthy": page.filters[HEALTHY] == "true",
    }
    # With a filter left out, the verdict would be about other clusters than the reader means.
    if page.unknown or page.form.errors.keys() & (GATE | page.form.labels).keys():
        faulty = page.errors | page.unknown
        return page.render("wave/unasked.html", "Wave", faulty=faulty, **form)

    answer = waves.wave(page.fleet, page.filters)
    tiles = [_tile(page, answer, Position(each.value)) for each in in_display_order(Position)]
    unasked = {Position.UNHEALTHY: not answer.healthy, Position.SOAKING: answer.soak_seconds is None}
    tiles = [tile for tile in tiles if not unasked.get(tile.position)]
    return page.render(
        "wave/page.html",
        f"Wave to {answer.goal.title}",
        **form,
        exports=page.exports("wave"),
        doubts=answer.missing_sources,
        wave=answer,
        by_label=label_table(wave_with_links(answer, escape_uri_path(request.path), request.GET).by),
        proof=proof_sentence(answer.healthy, terms_of(page.filters)),
        partly_read=list(answer.scope.source_namespaces.items()),
        tiles=tiles,
        spread=bars.picture(
            [
                (f"{badge_of(tile.position).tone} {tile.position.lower()}", tile.clusters)
                for tile in tiles
                if tile.clusters and tile.position is not Position.SKIPPED
            ],
            tall=True,
        ),
        stalls=_stalls(request, answer.stalls, position=Position.STALLED),
        earlier_stalls=_stalls(request, answer.earlier_stalls, stalledEarlier="true"),
        stalled_earlier=sum(stall.clusters for stall in answer.earlier_stalls),
        stalled_earlier_url=_listing(request, stalledEarlier="true"),
        not_asked=answer.ready or answer.blockers,
        ready_url=_listing(request, ready="true"),
        blockers=[(total, _listing(request, blocker=total.reason)) for total in answer.blockers],
        chart=_chart(answer),
        command=_gate_command(page, answer),
        pager=page.pager(answer.total),
    )


def _goal_fields(page: PageRequest) -> Iterator[GoalField]:
    """Floors share one field. An OS image can hold spaces, so each has its own."""
    query = given(page.request, GOALS)
    for name, parameter in GOALS.items():
        texts = query.get(name, [""])
        values = [" ".join(texts)] if name in ("version", "runtime") else texts
        for value in values if parameter.is_goal else ():
            yield GoalField(name, parameter.label, value, parameter.placeholder, page.errors.get(name))
    for each, label, example in ((SOAK, "Soak", "48h"), (SOAK_TOLERANCE, "Degraded for at most", "15m")):
        yield GoalField(
            each.name, label, page.request.GET.get(each.name, ""), example, page.errors.get(each.name)
        )


def _listing(request: HttpRequest, **only: str | None) -> str:
    return f"{changed(request, **_LISTING | only)}#clusters"


def _stalls(request: HttpRequest, stalls: tuple[Stall, ...], **only: str) -> list[tuple[Stall, str | None]]:
    """No filter lists just the clusters whose cause is not known, so their count is no link."""
    return [(stall, stall.reason and _listing(request, cause=stall.reason, **only)) for stall in stalls]


def _tile(page: PageRequest, answer: Wave, position: Position) -> Tile:
    chosen = position in page.filters[POSITION]
    url = _listing(page.request, position=None if chosen else position)
    return Tile(position, answer.positions[position], url, chosen)


def _chart(answer: Wave) -> Chart | None:
    if not (answer.history and answer.counted):
        return None
    shares = [(point.at, point.done / (point.counted or 1)) for point in answer.history]
    return share_chart(shares, answer.history[0].at, answer.at)


def _proof_flags(page: PageRequest) -> list[str]:
    soak, tolerance = page.filters[SOAK], page.filters[SOAK_TOLERANCE]
    if soak is None:
        return ["--healthy"] if page.filters[HEALTHY] == "true" else []
    flags = {"--soak": soak, "--soak-tolerance": tolerance}
    return [f"{flag}={duration_text(value)}" for flag, value in flags.items() if value is not None]


def _gate_command(page: PageRequest, answer: Wave) -> str | None:
    """None if the command has no flag for a filter in use, and so would judge other clusters."""
    if given(page.request, GATE).keys() - {*GOALS, *PROOFS, "selector", *(flag.name for flag in _GATE_FLAGS)}:
        return None
    url = page.request.build_absolute_uri(reverse("fleet")).rstrip("/")
    words = ["capiscope", "gate", *answer.goal.flags, *_proof_flags(page), "--url", url]
    if answer.scope.selector:
        words += ["-l", answer.scope.selector]
    return shlex.join(
        [*words, *(f"--{flag.name}={value}" for flag in _GATE_FLAGS for value in page.filters[flag])]
    )
