"""One cluster: the verdict first, and then the evidence for it."""

from datetime import datetime, timedelta
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from collector.reports import Change, ClusterReport, UpgradeState
from dashboard.pages.badges import badge_of
from dashboard.pages.causes import earned_badge
from dashboard.pages.charts import machines_chart
from dashboard.pages.groups import group_list
from dashboard.pages.links import detail_url
from dashboard.pages.machines import machine_list
from dashboard.pages.page_request import PageRequest
from dashboard.pages.wording import is_ill, verdict_of
from dashboard.queries import clusters, plans
from dashboard.queries.addresses import Address
from dashboard.queries.answers import ClusterHistory
from dashboard.queries.classes import class_exists
from dashboard.queries.filters import Filters, Parameter
from dashboard.queries.parameters import SOURCE, TIME, by_name
from dashboard.queries.sources import missing_sources

WAITS_SHOWN, CHANGES_SHOWN = 3, 10
_RANGES = {"upgrade": "Latest upgrade", "day": "24 hours", "week": "7 days", "all": "All"}
_SHOW = Parameter("show", "List every group, Machine and change.", "", choices=("all",))
_RANGE = Parameter("range", "The period that the chart shows.", "", choices=tuple(_RANGES))
_LENGTHS = {"day": timedelta(days=1), "week": timedelta(days=7)}
# The chart shows this share of an upgrade's duration before and after the upgrade.
_MARGIN, _LEAST_MARGIN = 0.1, timedelta(minutes=1)


def cluster(request: HttpRequest, source: str, namespace: str, name: str) -> HttpResponse:
    page, address = (
        PageRequest(request, TIME | by_name(_SHOW, _RANGE), "fleet", source),
        Address(source, namespace, name),
    )
    report = clusters.get_cluster(page.fleet, address)
    history = clusters.cluster_history(page.fleet, address)
    if report is None or history is None:
        last_seen = clusters.last_seen(page.fleet, address)
        return page.render(
            "absent.html",
            name,
            status=HTTPStatus.NOT_FOUND,
            kind="cluster",
            address=address,
            gone_at=history and history.until,
            last_view=last_seen and detail_url("cluster", address, last_seen),
            history=history,
        )
    whole = page.filters[_SHOW] == "all"
    ranges = {key: label for key, label in _RANGES.items() if history.upgrades or key != "upgrade"}
    # An open page keeps the range that it shows.
    chosen = page.filters[_RANGE] or request.headers.get("Capiscope-Range", "")
    if chosen not in ranges:
        chosen = "upgrade" if report.upgrade.started_at and history.upgrades else "all"
    waits = tuple(dict.fromkeys((*report.change.waiting_on, *(report.rollout or report.upgrade).waiting_on)))
    events, changes = history.events, _before_events(history)
    return page.render(
        "cluster/page.html",
        name,
        exports={"JSON": report.url},
        doubts=missing_sources(page.fleet, Filters({SOURCE: (source,)})),
        cluster=report,
        memberships=plans.rings_of(page.fleet, address),
        upgrade=report.upgrade,
        rollout=report.rollout,
        class_url=_class_url(page, report),
        verdict=verdict_of(report, page.fleet.now),
        tone=_tone(report),
        waits=waits[:WAITS_SHOWN],
        wait_commands={wait.kubectl for wait in waits[:WAITS_SHOWN]},
        other_waits=waits[WAITS_SHOWN:],
        groups=group_list(report, whole=whole),
        machines=machine_list(report, whole=whole),
        history=history,
        events=events if whole else events[:CHANGES_SHOWN],
        changes=changes if whole else changes[: max(CHANGES_SHOWN - len(events), 0)],
        change_count=len(events) + len(changes),
        has_more_changes=not whole and len(events) + len(changes) > CHANGES_SHOWN,
        ranges=ranges,
        chosen_range=chosen,
        chart=machines_chart(history.versions, *_period(history, chosen)),
    )


def _before_events(history: ClusterHistory) -> list[Change]:
    """The changes that snapshots recorded before the cluster's first event."""
    return [change for change in history.changes if not history.events or change.at < history.events[-1].at]


def _class_url(page: PageRequest, report: ClusterReport) -> str | None:
    """None also if the class is missing, or in a namespace that the reader may not see."""
    if (used := report.cluster_class) is None:
        return None
    address = Address(report.source, used.namespace, used.name)
    return detail_url("class", address, page.fleet.at) if class_exists(page.fleet, address) else None


def _tone(report: ClusterReport) -> str:
    """Good news about versions does not outshine bad health."""
    if report.change.state is UpgradeState.UP_TO_DATE and is_ill(report):
        return badge_of(report.health).tone
    return earned_badge(report, report.change.state).tone


def _period(history: ClusterHistory, chosen: str) -> tuple[datetime, datetime]:
    start = history.versions[0].at
    end = max(history.until, history.versions[-1].at)
    if chosen == "upgrade":
        latest = history.upgrades[0]
        finish = latest.finished_at or end
        margin = max((finish - latest.started_at) * _MARGIN, _LEAST_MARGIN)
        return min(max(start, latest.started_at - margin), end), min(end, finish + margin)
    return (max(start, end - _LENGTHS[chosen]) if chosen in _LENGTHS else start), end
