"""Every finding code: how serious it is, why it matters and what to do about it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from collector.reports import Finding, ObjectRef, Severity

_NAMES_SHOWN = 3
_SEVERITY_ORDER = {severity: rank for rank, severity in enumerate(Severity)}


class Entry(NamedTuple):
    severity: Severity
    why: str
    action: str


FINDING_CODES = {
    "KubeletNewerThanControlPlane": Entry(
        Severity.ERROR,
        "A kubelet that is newer than an API server is unsupported, and may use APIs that the server lacks.",
        "Upgrade the control plane, or replace these Machines with ones of its minor.",
    ),
    "KubeletTooOld": Entry(
        Severity.ERROR,
        "Kubernetes supports kubelets at most three minors behind the API server (two, below 1.25).",
        "Upgrade these workers before the control plane moves again.",
    ),
    "ControlPlaneSkew": Entry(
        Severity.ERROR,
        "The API servers of one cluster must be within one minor of each other.",
        "Replace the oldest control-plane Machines, one minor at a time.",
    ),
    "ClassVariablesNotReady": Entry(
        Severity.ERROR,
        "Cluster API stops reconciling every cluster of the class, so no upgrade or scaling takes effect.",
        "Fix the variable or the runtime extension that the message names.",
    ),
    "ClassRefsUnresolved": Entry(
        Severity.ERROR,
        "A template, its CRD or its contract label is missing, so its clusters cannot be reconciled.",
        "Check that every template of the class exists. The controller's log names the one that fails.",
    ),
    "ClassMissing": Entry(
        Severity.ERROR,
        "Without its class the cluster cannot be created, scaled or upgraded.",
        "Create the ClusterClass, or point the cluster's topology at one that exists.",
    ),
    "EndOfLife": Entry(
        Severity.WARNING,
        "The Kubernetes project publishes no more security fixes for it.",
        "Upgrade. If a vendor supports it for longer, set endOfLife for this source.",
    ),
    "WorkersBehind": Entry(
        Severity.WARNING,
        "With kubeadm, a group on an older minor keeps running but cannot add or replace Machines.",
        "Release the hold on these workers, or set their version to the control plane's.",
    ),
    "KubeletDiffersFromSpec": Entry(
        Severity.WARNING,
        "Cluster API's counters may say upgraded while the Node runs something else. Nothing will mend it.",
        "Point the machine template at an image that holds the declared kubelet, and roll the Machines.",
    ),
    "SuffixOnlyMismatch": Entry(
        Severity.WARNING,
        "The Machines are at their target, but Cluster API v1.14 compares the text, so it reports an "
        "upgrade that never ends and may refuse the next one.",
        "Spell the version as the kubelets do, or use a Cluster API release that ignores the suffix.",
    ),
    "AheadOfTarget": Entry(
        Severity.WARNING,
        "The spec no longer describes the cluster, as after a cloud's automatic upgrade.",
        "Raise the version in the spec to the one that runs.",
    ),
    "UnreadableVersion": Entry(
        Severity.WARNING,
        "Text that is no version cannot be compared, so that part of the cluster cannot be confirmed.",
        "Correct the field. If a controller wrote it, report that to the provider.",
    ),
    "MachinesLeftBehind": Entry(
        Severity.WARNING,
        "No controller replaces stand-alone Machines, or those of a MachineSet outside a deployment.",
        "Replace or delete them yourself.",
    ),
    "MachinesNotAdopted": Entry(
        Severity.WARNING,
        "No upgrade or repair reaches a Machine that its control plane does not own, as after a restore.",
        "Give each Machine an owner reference to the control plane, with the control plane's present uid.",
    ),
    "DuplicateNode": Entry(
        Severity.WARNING,
        "The Node is counted twice, and deleting the wrong Machine drains and removes it.",
        "Find the Machine that no longer stands for the host, and remove it without draining the Node.",
    ),
    "CertificatesExpiring": Entry(
        Severity.WARNING,
        "A control-plane member stops serving when its certificates expire.",
        "Roll the control plane, or have it rolled automatically with certificatesExpiryDays.",
    ),
    "OutdatedRefs": Entry(
        Severity.WARNING,
        "Nothing is blocked today, but the class breaks when the provider stops serving the old API version.",
        "Set each ref's apiVersion to the latest, along with the selectors of patches that match it.",
    ),
    "ClassPaused": Entry(
        Severity.WARNING,
        "The controller does not validate a paused class, so its conditions may be old or absent.",
        "Remove the cluster.x-k8s.io/paused annotation from the class.",
    ),
    "NotReconciled": Entry(
        Severity.WARNING,
        "The edit has had no effect, and the conditions still describe the object as it was before.",
        "Check that Cluster API's controllers are running, and that their watch filter takes in this object.",
    ),
    "UnreadableAcknowledgement": Entry(
        Severity.WARNING,
        "An acknowledgement needs an end, so this annotation silences nothing.",
        "Write the date like 2027-01-31, or the time like 2027-01-31T18:00:00Z.",
    ),
    "DeprecatedContract": Entry(
        Severity.WARNING,
        "Cluster API plans to drop the v1beta1 provider contract in v1.16.",
        "Upgrade these providers to releases with the v1beta2 contract before you upgrade Cluster API.",
    ),
    "EndOfLifeSoon": Entry(
        Severity.WARNING,
        "After that date the Kubernetes project publishes no more security fixes for it.",
        "Plan the upgrade to the next minor.",
    ),
    "ClusterAPIEndOfLife": Entry(
        Severity.WARNING,
        "The Cluster API project publishes no more fixes for that release, nor tests it with new Kubernetes.",
        "Upgrade Cluster API and its providers on this management cluster, before its workload clusters.",
    ),
    "BehindLatestPatch": Entry(
        Severity.INFO,
        "Patch releases carry Kubernetes' security and bug fixes.",
        "Take the latest patch with the next routine upgrade, once your provider offers it.",
    ),
}
BROKEN_CLASS_CODES = ("ClassVariablesNotReady", "ClassRefsUnresolved", "ClassMissing")


def finding(code: str, subject: ObjectRef, message: str, since: datetime | None = None) -> Finding:
    entry = FINDING_CODES[code]
    return Finding(
        code=code,
        severity=entry.severity,
        object=subject,
        message=message,
        why=entry.why,
        action=entry.action,
        since=since,
    )


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda found: (_SEVERITY_ORDER[found.severity], found.code)))


def listing(names: Sequence[str]) -> str:
    """`a, b, c and 4 more`."""
    if len(names) > _NAMES_SHOWN + 1:
        names = [*names[:_NAMES_SHOWN], f"{len(names) - _NAMES_SHOWN} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def one_finding(code: str, cases: Sequence[tuple[ObjectRef, str]]) -> list[Finding]:
    """One finding for all the objects that share a fault. Each case says what is wrong with its object."""
    if not cases:
        return []
    subject, fault = cases[0]
    others = [other.name for other, _ in cases[1:]]
    likewise = f" Also affected: {listing(others)}." if others else ""
    return [finding(code, subject, f"{subject.kind} {subject.name} {fault}.{likewise}")]
