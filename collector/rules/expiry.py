"""Findings that turn true with the date alone: end of life, and expiring certificates."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files

from collector.reports import ClusterReport, Finding, ObjectRef
from collector.rules.clock import Clock
from collector.rules.finding_codes import finding, listing
from collector.rules.version_totals import running_minors

END_OF_LIFE_NOTICE = timedelta(days=90)
CERTIFICATE_NOTICE = timedelta(days=30)

_SCHEDULE = tomllib.loads(files(__package__).joinpath("end_of_life.toml").read_text(encoding="utf-8"))


def end_of_life_dates(overrides: Mapping[str, date]) -> dict[str, date]:
    """By minor, spelled `v1.33`."""
    return {
        f"v{minor.removeprefix('v')}": day for minor, day in (*_SCHEDULE["dates"].items(), *overrides.items())
    }


def end_of_life_codes(minors: Iterable[str], dates: Mapping[str, date], clock: Clock) -> dict[str, str]:
    """The finding of each minor that is past or near its last day. A minor with no known date has none."""
    codes = {}
    for minor in filter(dates.__contains__, minors):
        # Held to years in which date arithmetic cannot overflow.
        last_day = datetime.combine(min(max(dates[minor], date(1970, 1, 1)), date(9000, 1, 1)), time(), UTC)
        if clock.is_past(last_day - END_OF_LIFE_NOTICE):
            codes[minor] = "EndOfLife" if clock.is_past(last_day + timedelta(days=1)) else "EndOfLifeSoon"
    return codes


def dated_findings(report: ClusterReport, dates: Mapping[str, date], clock: Clock) -> Iterator[Finding]:
    codes = end_of_life_codes(running_minors(report.control_plane, report.workers), dates, clock)
    for code, verb in (("EndOfLife", "ended"), ("EndOfLifeSoon", "ends")):
        if due := [f"{minor} (support {verb} on {dates[minor]})" for minor in codes if codes[minor] == code]:
            message = f"Cluster {report.name} runs Kubernetes {listing(due)}."
            yield finding(code, ObjectRef("Cluster", report.name), message)
    expiries = [
        (m.certificates_expire_at, m.name)
        for m in report.machines
        if m.certificates_expire_at and not m.deleting
    ]
    if expiries and clock.is_past((first := min(expiries))[0] - CERTIFICATE_NOTICE):
        verb = "expired" if clock.is_past(first[0]) else "expire"
        message = f"The certificates of Machine {first[1]} {verb} on {first[0].date()}."
        yield finding("CertificatesExpiring", ObjectRef("Machine", first[1]), message)
