"""Whether cost grows no faster than the number of objects."""

from tests.benchmarks.figures import Figure, say, scaled
from tests.benchmarks.installation import installation

ROUNDS = 2


def run(options):
    clusters, machines = scaled(300, options.scale), max(10, scaled(1000, options.scale))
    say("Storing fleets of two sizes")
    small, large = _costs((clusters, 10), (10 * clusters, 10))
    yield _ratio(f"Storing {clusters:,} and {10 * clusters:,} clusters", small[0], large[0])
    small, large = _costs((1, machines), (1, 10 * machines))
    one = f"one cluster of {machines:,} and {10 * machines:,} Machines"
    yield _ratio(f"Storing {one}", small[0], large[0])
    yield _ratio(f"The page of {one}", small[1], large[1])


def _costs(*sizes):
    """For each size, the least of a few rounds, each in a new database and a process that has warmed up."""
    for size in sizes:
        rounds = []
        for _ in range(ROUNDS):
            with installation() as product, product.process() as call:
                product.command("migrate")
                call("cost_of_fleet", "warm-up", 1, 10)
                rounds.append(call("cost_of_fleet", "measured", *size))
        yield [min(seconds) for seconds in zip(*rounds, strict=True)]


def _ratio(work, small, large):
    measured = f"{large / small:.1f} times ({small:.2f} s and {large:.2f} s of CPU)"
    return Figure(work, measured, "12 times", large <= 12 * small)
