"""Names the object behind whatever is not green, with the command that shows more."""

import shlex
from datetime import datetime

from collector.objects.records import Base
from collector.reports import Cause, ObjectRef


def kubectl_line(group: str, kind: str, namespace: str, name: str) -> str:
    resource = f"{kind.lower()}.{group}" if group else kind.lower()
    scope = ["-n", namespace] if namespace else []
    return shlex.join(["kubectl", *scope, "describe", f"{resource}/{name}"])


def cause_in(record: Base, message: str, since: datetime | None) -> Cause:
    kubectl = kubectl_line(record.group, record.kind, record.namespace, record.name)
    return Cause(object=ObjectRef(record.kind, record.name), message=message, since=since, kubectl=kubectl)
