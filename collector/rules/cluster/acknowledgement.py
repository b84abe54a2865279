"""A team's acceptance of a cluster's known trouble, from two annotations of the Cluster."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from collector.objects.records import Cluster
from collector.reports import Acknowledgement
from collector.rules.clock import Clock
from collector.rules.parsing import read_time

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[Tt ]\d\d:\d\d.*)?", re.ASCII)


class Term(NamedTuple):
    last_day: date
    ends_at: datetime


def read_term(text: str) -> Term | None:
    """A date is good through that day in UTC. Only year-month-day is read: 01/02/2027 has two meanings."""
    if not (match := _DATE_OR_TIME.fullmatch(text.strip())):
        return None
    try:
        time = read_time(match[0])
    except ValueError:
        return None
    return Term(time.date(), time if match["time"] else time + timedelta(days=1))


def acknowledgement_of(cluster: Cluster | None, clock: Clock) -> Acknowledgement | None:
    if cluster is None or cluster.acknowledged_until is None:
        return None
    term = read_term(cluster.acknowledged_until)
    if term is None or clock.is_past(term.ends_at):
        return None
    return Acknowledgement(term.last_day, cluster.note)
