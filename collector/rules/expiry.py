"""Findings that turn true with the date alone: end of life, and expiring certificates."""

import tomllib
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from importlib.resources import files

from collector.reports import Finding, ObjectRef, Report
from collector.rules.finding_codes import finding, listing

END_OF_LIFE_NOTICE = timedelta(days=90)
CERTIFICATE_NOTICE = timedelta(days=30)

_SCHEDULE = tomllib.loads(files(__package__).joinpath("end_of_life.toml").read_text(encoding="utf-8"))


class CertificateExpiry(Report, frozen=True):
    """The first of a cluster's certificates to expire."""

    machine: str
    at: datetime


def end_of_life_dates(overrides: Mapping[str, date]) -> dict[str, date]:
    """By minor, spelled `v1.33`."""
    return {
        f"v{minor.removeprefix('v')}": day for minor, day in (*_SCHEDULE["dates"].items(), *overrides.items())
    }


def end_of_life_code(last_day: date | None, now: datetime) -> str | None:
    """A minor with no known date is never called end of life."""
    if last_day is None or last_day - now.date() > END_OF_LIFE_NOTICE:
        return None
    return "EndOfLife" if last_day < now.date() else "EndOfLifeSoon"


def dated_findings(
    cluster: str,
    minors: Iterable[str],
    certificates: CertificateExpiry | None,
    now: datetime,
    dates: Mapping[str, date],
) -> list[Finding]:
    found = []
    for code, verb in (("EndOfLife", "ended"), ("EndOfLifeSoon", "ends")):
        due = [minor for minor in minors if end_of_life_code(dates.get(minor), now) == code]
        if due:
            facts = listing([f"{minor} (support {verb} on {dates[minor]})" for minor in due])
            found.append(
                finding(code, ObjectRef("Cluster", cluster), f"Cluster {cluster} runs Kubernetes {facts}.")
            )
    if certificates is not None and certificates.at - now <= CERTIFICATE_NOTICE:
        verb = "expired" if certificates.at <= now else "expire"
        message = f"The certificates of Machine {certificates.machine} {verb} on {certificates.at.date()}."
        found.append(finding("CertificatesExpiring", ObjectRef("Machine", certificates.machine), message))
    return found
