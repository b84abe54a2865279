"""`capiscope report`: one look at dumps, live sources or a running dashboard, with no database."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.core.management import CommandError

from collector import export, terminal
from collector.assessment import Assessment, assess_reading, newest_time
from collector.config import ConfigError
from collector.management.base import USAGE_ERROR, ProductCommand
from collector.management.options import (
    Options,
    add_source_options,
    configuration,
    names_sources,
    source_specs,
    time_argument,
)
from collector.messages import one_line
from collector.objects.reading import SourceError
from collector.objects.releases import PRODUCTS, Feed, FeedError
from collector.remote.client import NoAnswer
from collector.remote.fleet import Dashboard
from collector.remote.options import add_selection_options, selection
from collector.reports import (
    ClusterReport,
    ClusterSummary,
    FleetListing,
    FleetReport,
    Management,
    Severity,
    SourceReport,
    SourceState,
)
from collector.sources.dumps import read_dump
from collector.sources.spec import SourceSpec

# The same exit statuses as `capiscope gate`.
FOUND, CANNOT_TELL = 1, 3
DUMP = SourceSpec(name="dump", ingested=True)
_FAILING = {"warning": (Severity.ERROR, Severity.WARNING), "error": (Severity.ERROR,)}
_SOURCES_AT_ONCE = 16


class Command(ProductCommand):
    help = (
        "Show what dumps, a dashboard, or else live sources, really run. Nothing is stored. "
        "Exits 1 if --fail-on is met, and 3 if something could not be read."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="*", metavar="PATH", help="a file, a folder, or - for stdin")
        parser.add_argument(
            "-o", "--output", choices=("table", "json", "csv"), default="table", help="default: table"
        )
        parser.add_argument(
            "--at",
            type=time_argument,
            metavar="TIME",
            help="judge a dump at this time (default: the newest in it), or look back on a dashboard",
        )
        parser.add_argument("--fail-on", choices=_FAILING, help="exit 1 on a finding this severe, or worse")
        add_source_options(parser)
        add_selection_options(parser, url_required=False)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["url"]:
            self._of_dashboard(options)
        elif options["source"] or options["name"] or options["selector"]:
            raise CommandError("--source, --name and --selector go with --url.", returncode=USAGE_ERROR)
        else:
            self._of_readings(options)

    def _of_readings(self, options: Options) -> None:
        try:
            report = _show_dump(options) if options["paths"] else _show_live_sources(options, self._feed)
        except (ConfigError, SourceError) as error:
            raise CommandError(str(error), returncode=CANNOT_TELL) from error
        failures = []
        for source in report.sources:
            problems = [*filter(None, [source.error]), *source.warnings]
            if source.state is SourceState.FAILED:
                failures.append(f"{source.name}: {problems.pop(0)}")
            for problem in problems:
                where = "" if source.ingested else f"{source.name}: "
                self.stderr.write(one_line(f"warning: {where}{problem}"), str)
        if failures:
            raise CommandError(" ".join(failures), returncode=CANNOT_TELL)
        if options["fail_on"]:
            _check(report, options["fail_on"])

    def _of_dashboard(self, options: Options) -> None:
        if options["paths"] or names_sources({**options, "namespace": None}):
            raise CommandError(
                "--url goes with no dump, kubeconfig or configuration.", returncode=USAGE_ERROR
            )
        at = {"at": options["at"].isoformat()} if options["at"] else {}
        asked = selection(options, lambda message: self.stderr.write(f"warning: {message}", str))
        dashboard = Dashboard(options["url"], at)
        try:
            listing, doubts = dashboard.listing(asked)
            if options["output"] == "json":
                _print(dashboard.in_full(listing), "json")
            else:
                only = dashboard.cluster(listing.clusters[0]) if len(listing.clusters) == 1 else None
                _print(listing, options["output"], only)
        except NoAnswer as error:
            raise CommandError(str(error), returncode=error.exit_code) from None
        if doubts:
            raise CommandError(" ".join(doubts), returncode=CANNOT_TELL)
        if options["fail_on"]:
            _check(listing, options["fail_on"])

    def _feed(self, options: Options) -> Feed:
        """A product that cannot be read is a warning, since the bundled dates still apply."""
        feed: Feed = {}
        if (address := configuration(options).fleet.release_feed) is None:
            return feed
        # Imported on first use: most runs have no feed, and need no HTTP client.
        from collector.sources import release_feed

        for product in PRODUCTS:
            try:
                feed[product] = release_feed.read(address, product).releases
            except FeedError as error:
                self.stderr.write(one_line(f"warning: release feed, {product}: {error}"), str)
        return feed


def _show_dump(options: Options) -> FleetListing:
    if names_sources(options):
        raise CommandError(
            "A dump is read whole and in place of live sources. Leave out either the paths or the "
            "options that choose sources.",
            returncode=USAGE_ERROR,
        )
    reading = read_dump(options["paths"])
    assessment = Assessment(DUMP, reading, options["at"] or newest_time(reading.records) or _now(), {})
    if options["output"] == "json":
        return _print_as_judged(assessment)
    listing = _listing([cluster.summary() for cluster in assessment.clusters()], assessment)
    _print(listing, options["output"])
    return listing


def _print_as_judged(assessment: Assessment) -> FleetListing:
    """Writes the JSON of a FleetReport, and keeps only the summary of each cluster."""
    write = sys.stdout.buffer.write
    write(b'{\n  "clusters": [')
    summaries: list[ClusterSummary] = []
    for cluster in assessment.clusters():
        write((b",\n    " if summaries else b"\n    ") + _json(cluster).replace(b"\n", b"\n    "))
        summaries.append(cluster.summary())
    listing = _listing(summaries, assessment)
    _, _, after_clusters = _json(msgspec.structs.replace(listing, clusters=())).partition(b"[")
    write((b"\n  " if summaries else b"") + after_clusters + b"\n")
    sys.stdout.flush()
    return listing


def _listing(clusters: list[ClusterSummary], assessment: Assessment) -> FleetListing:
    return FleetListing(
        clusters=tuple(clusters), cluster_classes=assessment.classes(), sources=(assessment.source,)
    )


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value))


def _show_live_sources(options: Options, read_feed: Callable[[Options], Feed]) -> FleetReport:
    if options["at"]:
        raise CommandError(
            "--at is for dumps: a live source can only be read as it is now. Give a path, or leave it out.",
            returncode=USAGE_ERROR,
        )
    specs, feed = source_specs(options), read_feed(options)
    # Imported on first use: the Kubernetes client takes a second to import, and dumps do not need it.
    from collector.sources import live

    def assess(spec: SourceSpec) -> FleetReport:
        try:
            return assess_reading(spec, live.read(spec, b""), _now(), feed)
        except SourceError as error:
            return FleetReport(clusters=(), cluster_classes=(), sources=(_failed(spec, error),))

    pool = ThreadPoolExecutor(_SOURCES_AT_ONCE)
    try:
        reports = list(pool.map(assess, specs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        live.stop_plugins()
    fleet = FleetReport(
        clusters=tuple(cluster for report in reports for cluster in report.clusters),
        cluster_classes=tuple(found for report in reports for found in report.cluster_classes),
        sources=tuple(source for report in reports for source in report.sources),
    )
    if any(source.observed_at for source in fleet.sources):
        _print(fleet, options["output"])
    return fleet


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _failed(spec: SourceSpec, error: SourceError) -> SourceReport:
    return SourceReport(
        name=spec.name,
        state=SourceState.FAILED,
        stale=True,
        last_success_at=None,
        observed_at=None,
        last_poll_at=_now(),
        error=str(error),
        management=Management(),
    )


def _print(report: FleetReport | FleetListing, output: str, only: ClusterReport | None = None) -> None:
    """Files are UTF-8 whatever the locale. A table escapes characters that the locale lacks."""
    if output == "json":
        sys.stdout.buffer.write(_json(report) + b"\n")
    elif output == "csv":
        sys.stdout.buffer.write(export.clusters_csv(report.clusters).encode())
    else:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        terminal.print_report(report, sys.stdout, only=only)
    sys.stdout.flush()


def _check(report: FleetReport | FleetListing, level: str) -> None:
    """An incomplete reading never passes, because the unread objects may have findings too."""
    codes = [
        row.finding.code for row in export.findings_of(report) if row.finding.severity in _FAILING[level]
    ]
    if codes:
        raise CommandError(f"--fail-on {level} is met by {', '.join(sorted(set(codes)))}.", returncode=FOUND)
    # A live source's warnings may be mere advice, which does not mean that data is missing.
    partial = any(source.error or (source.ingested and source.warnings) for source in report.sources)
    if partial or any(missing.unreadable for cluster in report.clusters for missing in cluster.missing):
        raise CommandError(
            f"--fail-on {level} cannot be checked, because part of the input could not be read.",
            returncode=CANNOT_TELL,
        )
