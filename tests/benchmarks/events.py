"""How fast the feed answers over HTTP with a million events, also where nothing matches."""

from datetime import UTC, datetime, timedelta

from collector.sources.demo.story import sized_site
from tests.benchmarks.figures import Figure, p95, require, say, scaled
from tests.benchmarks.installation import DATABASES, installation
from tests.benchmarks.pages import SAMPLES, SOURCES, TARGET_MS, Site

EVENTS, CLUSTERS_EACH = 1_000_000, 100


def queries(now, count):
    past = f"{now - timedelta(days=200):%Y-%m-%dT%H:%M:%SZ}"
    return (
        *("", "since=12h", f"until={past}", f"at={past}", f"before={past}_1", f"after={count // 2}"),
        *(f"source={SOURCES[0]}", "namespace=payments", f"name={sized_site(1, 1, now).plans[0].name}"),
        *("type=UpgradeStalled&type=UpgradeHeld", "type=SourceFailed", "label.team=payments"),
        *("health=Healthy", "state=Drifted", "q=nothing", "selector=team%3Dnobody", "provider=None"),
        *(
            "after=0&q=nothing",
            "namespace=payments&version=v1.2",
            "type=UpgradeHeld&type=RolloutHeld&class=none",
        ),
    )


def run(options):
    for database in options.databases:
        with installation(database) as product:
            now = datetime.now(UTC)
            say(f"Storing events in {DATABASES[database]}")
            product.command("migrate")
            product.call("fill", SOURCES, scaled(CLUSTERS_EACH, options.scale), 3, [now], [], [])
            count = product.call("fill_events", scaled(EVENTS, options.scale), now)
            with Site(product, database) as site:
                for name, path in (("page", "/changes"), ("JSON", "/api/v1/events")):
                    slowest = max(_p95(site, f"{path}?{query}") for query in queries(now, count))
                    work = f"{DATABASES[database]}: {count:,} events, {name}, slowest filter, p95"
                    yield Figure(work, f"{slowest:.0f} ms", f"{TARGET_MS} ms", slowest <= TARGET_MS)
                require(site.errors == 0, f"{site.errors} requests failed")


def _p95(site, path):
    figure = p95([site.milliseconds(path) for _ in range(SAMPLES)])
    say(f"  {figure:6.0f} ms  {path}")
    return figure
