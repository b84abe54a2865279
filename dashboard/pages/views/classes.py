"""ClusterClasses: which need attention, and whom each affects."""

from collections import Counter, defaultdict
from http import HTTPStatus
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from collector.reports import (
    Change,
    ChangeKind,
    ClassReport,
    ClassUser,
    ConditionReport,
    Evidence,
    Segment,
)
from collector.rules.versions import sort_key
from dashboard.pages.links import detail_url, with_query
from dashboard.pages.markup import by_concern
from dashboard.pages.page_request import PageRequest
from dashboard.pages.tiles import StateTile
from dashboard.queries import classes as queries
from dashboard.queries import whole_lists
from dashboard.queries.addresses import Address
from dashboard.queries.filters import Filters
from dashboard.queries.matching import NO_RELEASE
from dashboard.queries.parameters import CLASS, CLASSES, PAGING, SOURCE, TIME
from dashboard.queries.sources import missing_sources

USERS_SHOWN, CHANGES_SHOWN = 20, 20


class Row(NamedTuple):
    report: ClassReport
    namespaces: int
    # Its clusters by their oldest version.
    segments: tuple[Segment, ...]


class Users(NamedTuple):
    version: str | None
    total: int
    url: str
    shown: list[tuple[ClassUser, str]]


def classes(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**CLASSES, **PAGING}, "classes")
    found = queries.list_classes(page.fleet, page.filters)
    whole = whole_lists.classes(page.fleet, page.filters)
    return page.render(
        "classes.html",
        "Classes",
        bar=page.filter_bar(whole, hide=[CLASS]),
        exports=page.exports("clusterclasses"),
        doubts=missing_sources(page.fleet, page.filters),
        rows=[_row(report) for report in found.items],
        pager=page.pager(found.total, whole.count),
    )


def cluster_class(request: HttpRequest, source: str, namespace: str, name: str) -> HttpResponse:
    page, address = PageRequest(request, TIME, "classes", source), Address(source, namespace, name)
    report = queries.get_class(page.fleet, address)
    history = queries.class_history(page.fleet, address)
    if report is None or history is None:
        last_view = history and history.changes and detail_url("class", address, history.changes[0].at)
        return page.render(
            "absent.html",
            name,
            status=HTTPStatus.NOT_FOUND,
            kind="class",
            address=address,
            last_view=last_view,
        )
    return page.render(
        "class.html",
        name,
        exports={"JSON": report.url},
        doubts=missing_sources(page.fleet, Filters({SOURCE: (source,)})),
        report=report,
        row=_row(report),
        users=_users(page, report),
        tiles=_reach_tiles(page, report),
        conditions=_with_histories(report, history.changes),
        changes=[change for change in history.changes if change.kind is not ChangeKind.CONDITION][
            :CHANGES_SHOWN
        ],
    )


def _row(report: ClassReport) -> Row:
    counts = Counter(user.version for user in report.clusters)
    segments = (
        Segment(version, counts[version], Evidence.RUNNING) for version in sorted(counts, key=sort_key)
    )
    return Row(report, len({user.namespace for user in report.clusters}), tuple(segments))


def _in_fleet(page: PageRequest, report: ClassReport, **only: str) -> str:
    users = {"source": report.source, "class": f"{report.namespace}/{report.name}", "at": page.fleet.at}
    return with_query(reverse("fleet"), {**users, **only})


def _reach_tiles(page: PageRequest, report: ClassReport) -> list[StateTile]:
    return [
        StateTile(reach, count, _in_fleet(page, report, reach=reach), chosen=False)
        for reach, count in report.reach.items()
    ]


def _users(page: PageRequest, report: ClassReport) -> list[Users]:
    by_version: dict[str | None, list[ClassUser]] = defaultdict(list)
    for user in report.clusters:
        by_version[user.version].append(user)

    def linked(user: ClassUser) -> tuple[ClassUser, str]:
        return user, detail_url("cluster", Address(report.source, user.namespace, user.name), page.fleet.at)

    return [
        Users(
            version,
            len(by_version[version]),
            _in_fleet(page, report, oldest=version or NO_RELEASE),
            [linked(user) for user in by_version[version][:USERS_SHOWN]],
        )
        for version in sorted(by_version, key=sort_key)
    ]


def _with_histories(
    report: ClassReport, changes: tuple[Change, ...]
) -> list[tuple[ConditionReport, list[Change]]]:
    notable, fine = by_concern(report.conditions)
    return [
        (condition, [change for change in changes if change.subject == condition.type][:CHANGES_SHOWN])
        for condition in (*notable, *fine)
    ]
