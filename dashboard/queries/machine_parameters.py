"""The query parameters of the list of Machines."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from django.db.models import Q

from collector.models import MachineSnapshot, NodeSoftware
from collector.reports import MachineRole
from dashboard.queries import filters
from dashboard.queries.filters import Parameter
from dashboard.queries.matching import any_of, one_of
from dashboard.queries.parameters import AT, SEARCH, SUMMARY, by_name, sort_by, texts

# The columns of NodeSoftware, by the name of their parameter.
SOFTWARE = {"osImage": "os_image", "kernel": "kernel_version", "runtime": "container_runtime_version"}
_NOUNS = {"osImage": "OS image", "kernel": "kernel version", "runtime": "container runtime"}
_LABELS = {"osImage": "OS image", "kernel": "Kernel", "runtime": "Runtime"}


def _containing(column: str) -> Callable[[Iterable[str]], Q]:
    return lambda parts: any_of(Q((f"{column}__icontains", part)) for part in parts)


def _all_unknown(names: Iterable[str]) -> Q:
    return Q(*((SOFTWARE[name], "") for name in names))


# `machines.py` applies this filter, since each word may be found in the Machine or in its cluster.
MACHINE_SEARCH = replace(
    SEARCH,
    help_text="Words that must each occur in the Machine's name, Node name, provider ID or kubelet version, "
    "or in its cluster's name, namespace, source, class, labels or causes.",
    where={},
    placeholder="Name, ID or version",
)
KUBELET = Parameter[tuple[str, ...]](
    "kubelet",
    "A text that the kubelet version contains.",
    (),
    # A `+` that was not percent-encoded arrives as a space.
    lambda text: text.replace(" ", "+"),
    repeatable=True,
    where={MachineSnapshot: _containing("kubelet_version")},
    label="Kubelet",
)
CONTAINS = {
    name: texts(
        name,
        f"A text that the {_NOUNS[name]} contains.",
        where={NodeSoftware: _containing(column)},
        label=_LABELS[name],
    )
    for name, column in SOFTWARE.items()
}
EXACT = {
    name: texts(f"{name}Is", f"The exact {_NOUNS[name]}.", where={NodeSoftware: one_of(column)})
    for name, column in SOFTWARE.items()
}
UNKNOWN = texts(
    "unknown",
    "A value that the Machine does not report. If it is repeated, all must hold.",
    choices=SOFTWARE,
    where={NodeSoftware: _all_unknown},
)
ROLE = texts(
    "role", "The Machine's role.", choices=MachineRole, where={MachineSnapshot: one_of("role")}, label="Role"
)
CREATED_BEFORE = Parameter[datetime | None](
    "createdBefore",
    "The Machine was created before this time (RFC 3339).",
    None,
    filters.read_time,
    schema=AT.schema,
    where={MachineSnapshot: lambda time: Q(created_at__lt=time)},
    label="Created before",
)

MACHINES = SUMMARY | by_name(
    MACHINE_SEARCH,
    ROLE,
    KUBELET,
    *CONTAINS.values(),
    *EXACT.values(),
    UNKNOWN,
    CREATED_BEFORE,
    sort_by("cluster", "name", "created"),
)
