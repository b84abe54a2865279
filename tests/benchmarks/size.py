"""How large a year of history makes the database."""

from tests.benchmarks.figures import Figure, require, say, scaled
from tests.benchmarks.installation import DATABASES, installation

SAMPLE, FLEET, MACHINES = 20, 1000, 10
NOISY_HOURS = 3


def run(options):
    yield _changing_message()
    sample = scaled(SAMPLE, options.scale)
    for database in options.databases:
        say(f"Storing a year of {sample} clusters in {DATABASES[database]}")
        with installation(database) as product:
            product.command("migrate")
            size, snapshots, upgrades = product.call("live_a_year", sample, MACHINES)
        require(upgrades == 4 * sample, f"{upgrades} upgrades were completed")
        gigabytes = size / sample * FLEET / 1e9
        detail = f"{snapshots / upgrades:.0f} snapshots an upgrade, {size / snapshots / 1e3:.1f} kB each"
        yield Figure(
            f"{DATABASES[database]}: {FLEET:,} clusters for a year, from a sample of {sample}",
            f"{gigabytes:.2f} GB ({detail})",
            "2 GB",
            gigabytes <= 2,
        )


def _changing_message():
    with installation() as product:
        product.command("migrate")
        polls, snapshots, is_shown = product.call("change_a_message", NOISY_HOURS)
    require(is_shown, "the newest message is not shown")
    work = f"A message that changes at each of {polls} polls, in {NOISY_HOURS} hours"
    return Figure(work, f"{snapshots} snapshots", "one an hour", snapshots <= NOISY_HOURS)
