"""Puts a rollout into what is stored, for tests of how a rollout is shown and not of how it is found."""

from msgspec.structs import replace

from collector.models import ClusterDocument, ClusterSnapshot, Rollout
from collector.reports import REPORT_FORMAT, RolloutRecord, RolloutState, RolloutStatus
from collector.rules.history.timing import Timer
from collector.store import load
from collector.store.columns import as_text, cluster_columns, document_of
from tests.support.builders import START

REASON = "The machine template has changed"


def rewrite(name, change, **where):
    """Replaces each current report of that name by what `change` makes of it, and gives the rows."""
    rows = list(ClusterSnapshot.objects.filter(name=name, valid_to=None, **where))
    for row in rows:
        report = change(load.stored_report(row))
        ClusterSnapshot.objects.filter(pk=row.pk).update(**cluster_columns(report, open_upgrade=False))
        ClusterDocument.objects.filter(pk=row.pk).update(**document_of(report))
    return rows


def give_rollout(name, state="Rolling", *, waits=(), reason=REASON, since=START, **where):
    """It is 40% done, and the first worker is outdated."""
    status = RolloutStatus(
        state=RolloutState(state),
        reasons=(reason,),
        outdated=1,
        percent=40,
        waiting_on=waits,
        started_at=since,
        last_progress_at=since,
    )
    for row in rewrite(name, lambda report: replace(_first_worker_outdated(report), rollout=status), **where):
        identity = {"namespace": row.namespace, "name": name, "uid": row.uid, "started_at": since}
        record = RolloutRecord(**identity, start_witnessed=True, percent=40, reasons=(reason,), machines=2)
        Rollout.objects.create(
            **identity,
            source_id=row.source_id,
            labels=row.labels,
            outcome=record.outcome,
            format=REPORT_FORMAT,
            tracker=as_text(Timer(record=record, last_progress_at=since, idle_since=since, counted_to=since)),
        )


def _first_worker_outdated(report):
    groups = tuple(
        replace(group, machines=tuple(replace(m, outdated=not n) for n, m in enumerate(group.machines)))
        for group in report.workers.groups
    )
    return replace(report, workers=replace(report.workers, groups=groups))
