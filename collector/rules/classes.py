"""Whether a ClusterClass is valid, and which of its template refs are outdated."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from collector.objects.records import ClusterClass, Condition, Definition, TemplateRef
from collector.reports import (
    ClassReport,
    ClassState,
    Finding,
    ObjectRef,
    OutdatedRef,
    RefsOrigin,
    Severity,
    TemplateRefReport,
)
from collector.rules.clock import Clock
from collector.rules.conditions import current, explain, is_stale, report_conditions
from collector.rules.finding_codes import finding, listing, one_finding, worst_first
from collector.rules.reconciliation import overdue_edit

_REFS_CONDITIONS = ("RefVersionsUpToDate", "ClusterClassValidationSucceeded")
_VARIABLES_CONDITIONS = ("VariablesReady", "VariablesReconciled")
_API_VERSION = re.compile(r"v([0-9]{1,6})(?:(alpha|beta)([0-9]{1,6}))?")

# Every format has commas inside an item, so items are matched and never split.
_QUOTED_ITEM = re.compile(
    r'Ref "[^"/]*/(?P<current>\w+), Kind=(?P<kind>\w+) [^"/]*/(?P<name>[^"]+)"'
    r' should be "[^"/]*/(?P<latest>\w+),[^"]*"'
)
_LISTED_ITEM = re.compile(
    r"\* (?P<kind>\w+) (?P<name>\S+): current: (?P<current>\w+), latest: (?P<latest>\w+)"
)
_DRAFT_ITEM = re.compile(r"/(?P<current>\w+), Kind=(?P<kind>\w+) should be [^\s/]*/(?P<latest>\w+), Kind=")


def assess_class(record: ClusterClass, definitions: Mapping[str, Definition], clock: Clock) -> ClassReport:
    """`definitions` are by CRD name."""
    record = msgspec.structs.replace(record, conditions=tuple(map(_in_stable_order, record.conditions)))
    latest = {ref: _latest_version(ref, definitions, record.newest_contract) for ref in record.refs}
    outdated, origin = _outdated_refs(record, latest)
    findings = worst_first((*_findings(record, outdated, origin), *_not_reconciled(record, clock)))
    # If the condition is False but names no ref, no ref can be called up to date.
    all_told = origin is RefsOrigin.CONDITION and (
        bool(outdated) or not any(found.code == "OutdatedRefs" for found in findings)
    )
    told = {(ref.kind, ref.name, ref.current): ref.latest for ref in outdated}
    return ClassReport(
        namespace=record.namespace,
        name=record.name,
        uid=record.uid,
        labels=record.labels,
        state=_state(record, findings),
        kubernetes_versions=record.kubernetes_versions,
        refs=tuple(
            _ref_report(ref, latest[ref] or told.get((ref.kind, ref.name, ref.version)), all_told)
            for ref in record.refs
        ),
        outdated_refs=outdated,
        outdated_refs_from=origin,
        conditions=report_conditions(record),
        findings=findings,
    )


def _in_stable_order(condition: Condition) -> Condition:
    """Up to v1.8 the controller lists refs in a new random order each time, which is no change."""
    if condition.message and condition.message.startswith('Ref "'):
        items = sorted(found.group() for found in _QUOTED_ITEM.finditer(condition.message))
        return msgspec.structs.replace(condition, message=", ".join(items) or condition.message)
    return condition


def _api_version_order(version: str) -> tuple[int, int, int]:
    """GA above beta above alpha, and only then by number."""
    if not (found := _API_VERSION.fullmatch(version)):
        return -1, 0, 0
    return {"alpha": 0, "beta": 1, None: 2}[found[2]], int(found[1]), int(found[3] or 0)


def _latest_version(
    ref: TemplateRef, definitions: Mapping[str, Definition], newest_contract: str
) -> str | None:
    if (definition := definitions.get(f"{ref.kind.lower()}s.{ref.group}")) is None:
        return None
    offered = definition.contracts.get(newest_contract) or definition.contracts.get("v1beta1")
    return max(offered, key=_api_version_order) if offered else None


def _outdated_refs(
    record: ClusterClass, latest: Mapping[TemplateRef, str | None]
) -> tuple[tuple[OutdatedRef, ...], RefsOrigin | None]:
    """The CRDs' contract labels cannot be stale, so they win over the condition, ref by ref."""
    checked = [ref for ref in record.refs if ref.checked]
    by_labels = _outdated_by_labels(checked, latest)
    if checked and all(map(latest.get, checked)):
        return by_labels, RefsOrigin.CONTRACT_LABELS
    condition = record.condition(*_REFS_CONDITIONS)
    if condition is not None and condition.status == "False":
        named = _refs_in_message(condition.message or "", checked)
        standing = [ref for ref in named if not _is_overruled(ref, checked, latest)]
        if standing or not (named or by_labels):
            return (*by_labels, *standing), RefsOrigin.CONDITION
    if by_labels:
        return by_labels, RefsOrigin.CONTRACT_LABELS
    return (), RefsOrigin.CONDITION if _vouches_for_refs(record, condition) else None


def _outdated_by_labels(
    refs: list[TemplateRef], latest: Mapping[TemplateRef, str | None]
) -> tuple[OutdatedRef, ...]:
    known = (OutdatedRef(ref.kind, ref.name, ref.version, new) for ref in refs if (new := latest[ref]))
    return tuple(dict.fromkeys(ref for ref in known if ref.latest != ref.current))


def _vouches_for_refs(record: ClusterClass, condition: Condition | None) -> bool:
    """A paused class's condition stands still, and so proves nothing."""
    return bool(condition and current(record, condition.type, "True")) and not record.paused


def _is_overruled(
    named: OutdatedRef, refs: list[TemplateRef], latest: Mapping[TemplateRef, str | None]
) -> bool:
    """A paused class keeps its last message, even after the ref that the message names has been edited."""
    same = [ref for ref in refs if (ref.kind, ref.name) == (named.kind, named.name)]
    return bool(same) and all(latest[ref] or ref.version != named.current for ref in same)


def _refs_in_message(message: str, refs: list[TemplateRef]) -> tuple[OutdatedRef, ...]:
    named = [
        OutdatedRef(**found.groupdict())
        for pattern in (_QUOTED_ITEM, _LISTED_ITEM)
        for found in pattern.finditer(message)
    ]
    for found in _DRAFT_ITEM.finditer(message):
        kind, version = found["kind"], found["current"]
        names: list[str | None] = [ref.name for ref in refs if (ref.kind, ref.version) == (kind, version)]
        named += [OutdatedRef(kind, name, version, found["latest"]) for name in names or [None]]
    place = {(ref.kind, ref.name): index for index, ref in reversed(list(enumerate(refs)))}
    return tuple(sorted(dict.fromkeys(named), key=lambda r: place.get((r.kind, r.name or ""), len(refs))))


def _ref_report(ref: TemplateRef, latest: str | None, all_told: bool) -> TemplateRefReport:
    if latest is None and ref.checked and all_told:
        latest = ref.version
    return TemplateRefReport(
        path=ref.path,
        group=ref.group,
        kind=ref.kind,
        name=ref.name,
        current=ref.version,
        latest=latest,
        outdated=latest != ref.version if latest and ref.checked else None,
    )


def blocking_findings(record: ClusterClass) -> Iterator[Finding]:
    """What stops the class's clusters from being reconciled, and so shows on each of them."""
    subject = ObjectRef(record.kind, record.name)
    if (variables := record.condition(*_VARIABLES_CONDITIONS)) and variables.status == "False":
        message = f"The variables of ClusterClass {record.name} are not ready: {explain(variables)}"
        yield finding("ClassVariablesNotReady", subject, message, variables.changed_at)
    if (refs := record.condition("RefVersionsUpToDate")) and refs.status == "Unknown":
        message = f"The controller cannot resolve the templates of ClusterClass {record.name}: "
        yield finding("ClassRefsUnresolved", subject, message + explain(refs), refs.changed_at)


def _findings(
    record: ClusterClass, outdated: tuple[OutdatedRef, ...], origin: RefsOrigin | None
) -> Iterator[Finding]:
    subject = ObjectRef(record.kind, record.name)
    yield from blocking_findings(record)
    condition = record.condition(*_REFS_CONDITIONS)
    if outdated:
        refs = [
            " ".join(filter(None, (ref.kind, ref.name, f"({ref.current}, latest {ref.latest})")))
            for ref in outdated
        ]
        message = f"ClusterClass {record.name} refers to outdated {listing(refs)}."
        yield finding("OutdatedRefs", subject, message)
    elif origin is RefsOrigin.CONDITION and condition is not None and condition.status == "False":
        message = f"ClusterClass {record.name} has outdated refs: {explain(condition)}"
        yield finding("OutdatedRefs", subject, message)
    if record.paused or record.says("Paused", "True"):
        yield finding("ClassPaused", subject, f"ClusterClass {record.name} is paused.")


def _not_reconciled(record: ClusterClass, clock: Clock) -> Iterator[Finding]:
    # The generation of a broken class lags too, and its own finding says why.
    if not any(blocking_findings(record)) and (fault := overdue_edit(record, clock)):
        yield from one_finding("NotReconciled", [(ObjectRef(record.kind, record.name), fault)])


def _state(record: ClusterClass, findings: tuple[Finding, ...]) -> ClassState:
    codes = {found.code for found in findings}
    if any(found.severity is Severity.ERROR for found in findings):
        return ClassState.BROKEN
    if "ClassPaused" in codes:
        return ClassState.PAUSED
    if "OutdatedRefs" in codes:
        return ClassState.OUTDATED
    checks = [c for types in (_REFS_CONDITIONS, _VARIABLES_CONDITIONS) if (c := record.condition(*types))]
    validated = checks and all(found.status != "Unknown" and not is_stale(found, record) for found in checks)
    return ClassState.VALID if validated else ClassState.UNKNOWN
