"""Which clusters need a look from someone who comes on call: once as SQL, and once for counting."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Q

from collector.reports import Health, RolloutState, Severity, UpgradeState
from collector.rules.finding_codes import FINDING_CODES
from collector.store.columns import split_tags
from collector.store.matching import has_tag
from dashboard.queries.answers import NeedsLook


def codes_of(*severities: str) -> list[str]:
    return [code for code, entry in FINDING_CODES.items() if entry.severity in severities]


END_OF_LIFE, CERTIFICATES = "EndOfLife", "CertificatesExpiring"
# The warnings that end in an outage or an unpatched cluster if nobody acts.
URGENT_WARNINGS = (END_OF_LIFE, CERTIFICATES)
_ERRORS = codes_of(Severity.ERROR)
_STATES = (UpgradeState.STALLED, UpgradeState.HELD, UpgradeState.DRIFTED, UpgradeState.UNKNOWN)
_ROLLOUTS = (RolloutState.STALLED, RolloutState.HELD)
_ILL = (Health.UNAVAILABLE, Health.DEGRADED)
# Unknown health is to be expected of a cluster that is being created or deleted.
COMING_OR_GOING = (UpgradeState.PROVISIONING, UpgradeState.DELETING)


def has_finding(codes: list[str]) -> Q:
    # Most rows have no finding, and the first comparison spares them a search for each code.
    return ~Q(findings="\n") & has_tag("findings", codes)


NEEDS_LOOK = Q(acknowledged=False) & (
    Q(state__in=_STATES)
    | Q(rollout__in=_ROLLOUTS)
    | Q(health__in=_ILL)
    | (Q(health=Health.UNKNOWN) & ~Q(state__in=COMING_OR_GOING))
    | has_finding([*_ERRORS, *URGENT_WARNINGS])
)


class Symptoms(NamedTuple):
    """The columns of ClusterSnapshot that tell whether a cluster is in trouble."""

    state: str
    rollout: str
    health: str
    findings: str

    @property
    def codes(self) -> set[str]:
        return set(split_tags(self.findings))

    @property
    def is_trouble(self) -> bool:
        return (
            self.state in _STATES
            or self.rollout in _ROLLOUTS
            or self.health in _ILL
            or (self.health == Health.UNKNOWN and self.state not in COMING_OR_GOING)
            or not self.codes.isdisjoint((*_ERRORS, *URGENT_WARNINGS))
        )


@lru_cache(4096)
def attention_rank(symptoms: Symptoms, acknowledged: bool) -> int:
    """The place in the default order. All that needs a look comes before what is only under way."""
    state, rollout, health, _ = symptoms
    settled, codes = state not in COMING_OR_GOING, symptoms.codes
    signs = (
        state == UpgradeState.STALLED or rollout == RolloutState.STALLED,
        health == Health.UNAVAILABLE and settled,
        not codes.isdisjoint(_ERRORS),
        health == Health.DEGRADED and settled,
        state == UpgradeState.HELD or rollout == RolloutState.HELD,
        state == UpgradeState.DRIFTED,
        CERTIFICATES in codes,
        symptoms.is_trouble,
        state == UpgradeState.UPGRADING,
        rollout == RolloutState.ROLLING,
        state == UpgradeState.PENDING or rollout == RolloutState.PENDING,
        state == UpgradeState.PROVISIONING,
        state == UpgradeState.DELETING,
        not codes.isdisjoint(codes_of(Severity.WARNING)),
    )
    if acknowledged:
        return len(signs)
    return signs.index(True) if any(signs) else len(signs) + 1


def count_trouble(unacknowledged: Mapping[Symptoms, int], *, classes: int, sources: int) -> NeedsLook:
    troubled = Counter({each: count for each, count in unacknowledged.items() if each.is_trouble})

    def with_finding(*codes: str) -> int:
        return sum(count for each, count in troubled.items() if not each.codes.isdisjoint(codes))

    return NeedsLook(
        clusters=troubled.total(),
        health_unknown=sum(count for each, count in troubled.items() if each.health == Health.UNKNOWN),
        error_findings=with_finding(*_ERRORS),
        end_of_life=with_finding(END_OF_LIFE),
        certificates_expiring=with_finding(CERTIFICATES),
        classes=classes,
        sources=sources,
    )
