"""A soak in sentences."""

from collector.durations import duration_text
from collector.rules.goals.soak import Hitch, Soak, Terms
from collector.times import stamp

_RESTARTS = {
    Hitch.OFF_GOAL: "it left the goal",
    Hitch.UNAVAILABLE: "it became Unavailable",
    Hitch.ROLLOUT: "a rollout began",
    Hitch.DEGRADED: "it became Degraded for longer than the tolerance",
}


def soak_reason(soak: Soak) -> str:
    """For a cluster that is healthy on the goal, and has yet to serve its soak."""
    sentences = [f"It has soaked for {duration_text(soak.served)} of {duration_text(soak.wanted)}"]
    if soak.restarted_by and soak.restarted_at:
        sentences.append(
            f"Its time started again after {_RESTARTS[soak.restarted_by]} at {stamp(soak.restarted_at)}"
        )
    limit = f"staleAfter ({duration_text(soak.stale_after)})"
    if soak.stopped_by is Hitch.UNOBSERVED:
        sentences.append(f"The clock is stopped: its source has not been wholly read within {limit}")
    elif soak.unobserved:
        sentences.append(
            f"The clock stood still for {duration_text(soak.unobserved)}, "
            f"when whole readings were further apart than {limit}"
        )
    return ". ".join(sentences)


def proof_sentence(healthy: bool, terms: Terms | None) -> str:
    """What `healthy` and `soak` add to a goal's sentence."""
    if terms is None:
        return "Each is also healthy, with no rollout open." if healthy else ""
    return (
        f"Each has also been seen healthy there for {duration_text(terms.soak)}, with no rollout open. "
        f"Unavailable, or Degraded for more than {duration_text(terms.tolerance)}, starts its time again."
    )
