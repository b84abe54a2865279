"""Finds what a controller says is in its way, whatever it calls the condition.

A refusal reports a failure. A remark only tells what the controller waits for, as in any healthy rollout.
"""

import re
from collections.abc import Iterable

from collector.objects.providers import provider_of
from collector.objects.records import Base, Condition
from collector.reports import Meaning
from collector.rules.conditions import explain, meaning_of

# These sum up Machines or other conditions, and turn False in a healthy rollout too.
_SUMMARIES = {"Ready", "Available", "MachinesReady", "MachineSetReady", "ReplicasReady", "Remediating"}
_SUMMARIES |= {"InfrastructureReady", "BootstrapReady", "BootstrapConfigReady", "Initialized"}
# A control plane's checks on its members, which fail whenever a member joins or leaves.
MEMBER_CHECKS = ("EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
_FAILED_REASON = re.compile(r"fail|error|refus|reject|denied|invalid|notfound|doesnotexist", re.IGNORECASE)
_FAILED_MESSAGE = re.compile(
    r"\b(failed|error|refus\w+|rejected|denied|forbidden|invalid|cannot|unable|exceeded"
    r"|not (found|exist|allowed|supported))\b",
    re.IGNORECASE,
)
# Types that read as good when True, though no table lists them.
_GOOD_WHEN_TRUE = re.compile(r"(ed|Ready|Available|Healthy|Valid)$")
_BAD_WHEN_TRUE = re.compile(r"(Failed|Failing|Failure|Error|Degraded|Blocked|Stalled)$")
# All that an old-style summary says of the conditions behind it.
_STEP_COUNT = re.compile(r"\d+ of \d+ completed")


def plain_type(condition: Condition) -> str:
    """Talos ends the usual types in `Condition`."""
    return condition.type.removesuffix("Condition")


def names_failure(condition: Condition) -> bool:
    said = _FAILED_REASON.search(condition.reason or "") or _FAILED_MESSAGE.search(condition.message or "")
    return bool(said) or condition.severity == "Error"


def has_words(condition: Condition) -> bool:
    return bool(condition.message) and not _STEP_COUNT.fullmatch(condition.message or "")


def is_at_rest(condition: Condition) -> bool:
    """Such a condition can gain a refusal in its message without a new transition time."""
    return condition.type in ("ScalingUp", "ScalingDown", "RollingOut") and condition.status == "False"


def is_summary(condition: Condition, record: Base) -> bool:
    return plain_type(condition) in _SUMMARIES or condition.type in provider_of(record).ready


def refusals(record: Base, explained: Iterable[str] = ()) -> list[Condition]:
    """`explained` names the Machines that have waits of their own, which a summary would only repeat."""
    names = set(explained)
    found = [c for c in _candidates(record) if _is_refusal(c, record) and not _mentions(c, names)]
    particular = [condition for condition in found if not is_summary(condition, record)]
    return particular if particular or names else found


def remark(record: Base) -> Condition | None:
    """The condition that best tells what the controller waits for."""
    found = (c for c in _candidates(record) if has_words(c) and _is_remark(c, record))
    return min(found, key=lambda condition: is_summary(condition, record), default=None)


def _candidates(record: Base) -> list[Condition]:
    # Only a condition's own generation counts: a controller that fails does not advance the object's.
    return [
        condition
        for condition in record.conditions
        if plain_type(condition) not in MEMBER_CHECKS
        and (condition.observed_generation or record.generation or 0) >= (record.generation or 0)
    ]


def _mentions(condition: Condition, names: set[str]) -> bool:
    words = re.findall(r"[\w.-]*\w", f"{condition.reason} {explain(condition)}")
    return not names.isdisjoint(words)


def _is_refusal(condition: Condition, record: Base) -> bool:
    if _BAD_WHEN_TRUE.search(condition.type):
        return condition.status == "True"
    meaning = meaning_of(condition, record)
    if meaning is Meaning.GOOD or (meaning is Meaning.NEUTRAL and condition.status == "True"):
        return False
    if meaning is Meaning.ACTIVITY:
        # Routine steps come with alarming severities and reasons, so only the message counts.
        return bool(_FAILED_MESSAGE.search(condition.message or "")) and not is_preflight(condition)
    troubled = meaning in (Meaning.BAD, Meaning.WARNING) and not is_summary(condition, record)
    return troubled or names_failure(condition)


def is_preflight(condition: Condition) -> bool:
    return "preflight check failed" in (condition.message or "") or condition.reason == "PreflightCheckFailed"


def _is_remark(condition: Condition, record: Base) -> bool:
    meaning = meaning_of(condition, record)
    if meaning is Meaning.ACTIVITY:
        waiting = re.search(r"blocked|waiting", condition.message or "", re.IGNORECASE)
        return bool(waiting) or provider_of(record).is_activity(condition.type)
    if _BAD_WHEN_TRUE.search(condition.type) or condition.type == "Paused":
        return False
    if meaning is Meaning.NEUTRAL:
        return condition.status == "False" and bool(_GOOD_WHEN_TRUE.search(plain_type(condition)))
    return meaning is not Meaning.GOOD
