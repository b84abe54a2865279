"""How a wait is made, and which waits say the most."""

from collections.abc import Iterable
from datetime import datetime

from collector.objects.records import Base, Condition
from collector.reports import ObjectRef, Wait, WaitReason
from collector.rules.cluster.causes import kubectl_line
from collector.rules.conditions import explain

HOLDS = (
    WaitReason.PAUSED,
    WaitReason.DEFERRED,
    WaitReason.UPGRADE_HOOK,
    WaitReason.ON_DELETE,
    WaitReason.WORKERS_NOT_ASKED,
)
# Waits with no foreseeable end: while one lasts, the pace so far cannot give an estimate.
BLOCKS = (
    WaitReason.TOPOLOGY_ERROR,
    WaitReason.MACHINE_FAILED,
    WaitReason.DRAIN_BLOCKED,
    WaitReason.MACHINE_HOOK,
    WaitReason.CONTROL_PLANE_UNHEALTHY,
    WaitReason.CONTROLLER_ERROR,
)
# A rollout of a thousand Machines has a thousand small waits, of which the first few tell the story.
MAX_WAITS = 20

_RANK = {reason: rank for rank, reason in enumerate(WaitReason)}


def wait_on(reason: WaitReason, record: Base, message: str, since: datetime | None) -> Wait:
    subject = ObjectRef(record.kind, record.name)
    kubectl = kubectl_line(record.group, record.kind, record.namespace, record.name)
    return Wait(reason=reason, object=subject, message=message, since=since, kubectl=kubectl)


def quoting(reason: WaitReason, record: Base, condition: Condition) -> Wait:
    return wait_on(reason, record, explain(condition), condition.changed_at)


def most_telling_first(waits: Iterable[Wait], *, held: bool) -> tuple[Wait, ...]:
    """A hold on one group comes last while another group is moving."""

    def rank(wait: Wait) -> tuple[bool, int, float, str]:
        since = wait.since.timestamp() if wait.since else float("inf")
        return (wait.reason in HOLDS) != held, _RANK[wait.reason], since, wait.object.name

    return tuple(sorted(dict.fromkeys(waits), key=rank)[:MAX_WAITS])


def changed_at(record: Base, type_: str, status: str) -> datetime | None:
    return found.changed_at if (found := record.condition(type_)) and found.status == status else None
