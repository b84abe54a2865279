"""A simulated fleet whose clusters have their own versions, images, sizes, labels and troubles."""

from dataclasses import replace
from random import Random

from collector.sources.demo.images import Image
from collector.sources.demo.plans import Snag, Trouble
from collector.sources.demo.story import CLOUD, DAY, MINUTE, ROWS, V36, V37, site

GOAL = V37
# By minor: how common it is among the clusters that the wave has not reached, and its patches.
MINORS = {33: (1, range(6, 14)), 34: (2, range(4, 13)), 35: (5, range(2, 10)), 36: (12, range(6))}
GOAL_PATCHES = range(1, 4)
ENVS = {"dev": 15, "staging": 15, "prod": 70}
REGIONS = ("euw1", "euw2", "euc1", "use1", "use2", "usw2", "apse2", "apne1")
# Of the clusters in prod.
BUSY, ILL, ARRIVED = 0.08, 0.02, 0.2
TEAMS, MEAN_WORKERS, MOST_WORKERS = 40, 9, 150


def varied_site(seed, clusters, now):
    cloud, random = site(CLOUD, now, now), Random(seed)
    models = [plan for plan in cloud.plans[: len(ROWS[CLOUD])] if not plan.deleted]
    busy = [plan for plan in models if _is_busy(plan, now)]
    # A soak needs every kubelet confirmed, which a provider that hides its Nodes cannot give.
    quiet = [plan for plan in models if not plan.rollouts and not plan.platform.hosted]
    plans = (_cluster(random, number, busy, quiet, now) for number in range(clusters))
    return replace(cloud, plans=tuple(plans))


def _is_busy(plan, now):
    return plan.rollouts or any(now - 2 * DAY < upgrade.at < now for upgrade in plan.upgrades)


def _cluster(random, number, busy, quiet, now):
    env = random.choices(list(ENVS), list(ENVS.values()))[0]
    is_busy = env == "prod" and random.random() < BUSY
    model = random.choice(busy if is_busy else quiet)
    plan = _under_way(random, model) if is_busy else _at_rest(random, model, env, now)
    team = model.namespace if random.random() < 0.5 else f"team-{random.randrange(TEAMS)}"
    region = random.choice(REGIONS)
    labels = {"env": env, "region": region, "team": team, "cost-center": f"cc-{random.randrange(10**5)}"}
    return replace(
        plan,
        namespace=team,
        name=f"{model.name.split('-')[0]}-{env}-{region}-{random.getrandbits(16):04x}{number}",
        created=now - random.uniform(400, 900) * DAY,
        labels=tuple(labels.items()),
        image=_image(random, model.image, plan.version),
        control_plane_replicas=1 if env == "dev" else 3,
        groups=_groups(random) if model.groups else (),
    )


def _under_way(random, model):
    earlier = random.randrange(20) * MINUTE
    return replace(
        model,
        version=f"v1.36.{random.choice(MINORS[36][1])}" if model.version == V36 else model.version,
        upgrades=tuple(replace(upgrade, at=upgrade.at - earlier) for upgrade in model.upgrades),
    )


def _at_rest(random, model, env, now):
    if env != "prod" or random.random() < ARRIVED:
        version = f"v1.37.{random.choice(GOAL_PATCHES)}"
    else:
        minor = random.choices(list(MINORS), [weight for weight, _ in MINORS.values()])[0]
        version = f"v1.{minor}.{random.choice(MINORS[minor][1])}"
    snag = random.choice((Snag.NODE_DOWN, Snag.WORKER_LOST, Snag.CONTROL_PLANE_DOWN))
    is_ill = env == "prod" and random.random() < ILL
    trouble = Trouble(snag, at=now - random.uniform(20, 600) * MINUTE) if is_ill else None
    return replace(model, version=version, upgrades=(), trouble=trouble)


def _image(random, family, version):
    """Each Kubernetes release has two builds of each family's image."""
    _, minor, patch = map(int, version[1:].split("."))
    build = 2 * patch + random.randrange(2)
    return Image(
        f"{family.os} (build {minor}.{build})",
        f"{family.kernel}-{minor}{build}",
        f"containerd://2.{minor % 3}.{build // 3}",
    )


def _groups(random):
    workers = min(2 + int(random.expovariate(1 / (MEAN_WORKERS - 2))), MOST_WORKERS)
    second = random.randrange(workers // 2) if random.random() < 0.5 else 0
    return (("general", workers - second), *([("memory", second)] if second else []))
