"""Whether cost grows no faster than the number of objects."""

from statistics import mean

from tests.benchmarks.figures import Figure, say, scaled
from tests.benchmarks.installation import installation


def run(options):
    clusters, machines = scaled(300, options.scale), max(10, scaled(1000, options.scale))
    say("Storing fleets of two sizes")
    small, large = _costs((clusters, 10), (10 * clusters, 10))
    yield _ratio(f"Storing {clusters:,} and {10 * clusters:,} clusters", small[0], large[0])
    small, large = _costs((1, machines), (1, 10 * machines))
    one = f"one cluster of {machines:,} and {10 * machines:,} Machines"
    yield _ratio(f"Storing {one}", small[0], large[0])
    yield _ratio(f"The page of {one}", small[1], large[1])


def _costs(small, large):
    """Means of runs in turn, so that a machine whose speed drifts favours neither size."""
    runs = {small: [], large: []}
    for size in (small, large, small, large, small):
        with installation() as product, product.process() as call:
            product.command("migrate")
            call("cost_of_fleet", "warm-up", 1, 10)
            runs[size].append(call("cost_of_fleet", "measured", *size))
    return [[mean(seconds) for seconds in zip(*runs[size], strict=True)] for size in (small, large)]


def _ratio(work, small, large):
    measured = f"{large / small:.1f} times ({small:.2f} s and {large:.2f} s of CPU)"
    return Figure(work, measured, "12 times", large <= 12 * small)
