"""The demo fleet, laid out around the time at which the demo starts.

Weeks ago it moved to v1.36, and then took a patch. Today a wave to v1.37 is under way,
and a class has been given an image with a fixed container runtime.
"""

# The table of clusters reads best with one row to a line.
# ruff: noqa: E501

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle
from typing import NamedTuple

from collector.sources.demo import plans as on
from collector.sources.demo.images import FLATCAR, FLATCAR_OLD, UBUNTU_22, UBUNTU_24, Image
from collector.sources.demo.management import ClassPlan, Flaw, Installed
from collector.sources.demo.plans import FOREVER, Plan, Platform, Rollout, Snag, Trouble, Upgrade
from collector.sources.demo.sites import Site

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
HISTORY = 35 * DAY

CLOUD, DATACENTER, EDGE = "mgmt-cloud", "mgmt-datacenter", "mgmt-edge"
V33, V34, V35, V36_OLD, V36, V37 = "v1.33.13", "v1.34.12", "v1.35.9", "v1.36.3", "v1.36.5", "v1.37.1"


class Row(NamedTuple):
    """A cluster. Times count from the start of the demo."""

    # `namespace/name`, where the name ends in its environment and its region.
    place: str
    platform: Platform
    cluster_class: str | None
    workers: tuple[int, ...]
    version: str
    # When each upgrade is asked for, and the versions that it goes through.
    upgrades: dict[timedelta, str] = {}
    snag: Snag | None = None
    lasts: timedelta = FOREVER
    snag_at: timedelta | None = None
    created: timedelta = -200 * DAY
    deleted: timedelta | None = None
    pace: timedelta = 3 * MINUTE
    etcd: int = 0
    tier: str = "standard"
    # The note of an acknowledgement that began an hour ago and lasts two weeks.
    note: str | None = None


# The past waves: a minor, in two rounds, and a patch.
EARLY, LATE, PATCH = {-31 * DAY: V36_OLD}, {-24 * DAY: V36}, {-12 * DAY: V36}
OUTAGE = (-24 * DAY + 5 * MINUTE, -24 * DAY + 50 * MINUTE)
FAST = timedelta(seconds=40)

# fmt: off
ROWS = {
    CLOUD: (
        # Moving now.
        Row("storefront/web-prod-euw1", on.AWS, "aws-standard", (24, 12), V36, {-9 * MINUTE: V37}, pace=FAST),
        Row("data/lake-prod-use1", on.AWS, "aws-standard", (12, 8), V36, {-35 * MINUTE: V37}, pace=8 * MINUTE),
        Row("data/etl-dev-use1", on.AWS, "aws-standard", (6,), V34, {-14 * MINUTE: f"{V35} {V36} {V37}"}, tier="sandbox"),
        Row("search/index-prod-use1", on.EKS, "eks-managed", (9, 6), V36, {-13 * MINUTE: V37}),
        # Stuck, or waiting for a person.
        Row("payments/ledger-prod-euw1", on.AWS, "aws-standard", (6, 3), V35, LATE | {-95 * MINUTE: V37}, Snag.DISRUPTION_BUDGET),
        Row("payments/ledger-prod-use1", on.AWS, "aws-standard", (4, 2), V36, {-70 * MINUTE: V37}, Snag.DISRUPTION_BUDGET, 3 * HOUR),
        Row("ml/training-prod-use1", on.AWS, "aws-standard", (4, 2), V36, {-3 * HOUR: V37}, Snag.NO_JOIN),
        Row("ml/inference-prod-weu", on.AZURE, "azure-gpu", (4,), V36, {-2 * HOUR: V37}, Snag.BROKEN_CLASS),
        Row("payments/checkout-prod-euw1", on.AWS, "aws-standard", (5, 3), V36, {-5 * HOUR: V37}, Snag.UPGRADE_HOOK),
        Row("data/streams-prod-euw1", on.AWS, "aws-standard", (4, 3), V36, {-26 * HOUR: V37}, Snag.LAST_GROUP_WAITS),
        Row("identity/login-prod-weu", on.AZURE, "azure-standard", (4,), V36, {-4 * HOUR: V37}, Snag.PAUSE),
        Row("search/crawler-prod-euw1", on.AWS, "aws-standard", (5,), V36_OLD, PATCH, Snag.STALE_IMAGE),
        Row("ml/notebooks-dev-use1", on.AWS, "aws-standard", (3,), V37, snag=Snag.NO_QUOTA, created=-50 * MINUTE),
        Row("storefront/promo-dev-euw1", on.AWS, "aws-standard", (2,), V36, snag=Snag.STUCK_DELETION, deleted=-2 * HOUR, tier="sandbox"),
        # Done with today's wave.
        Row("storefront/web-dev-euw1", on.AWS, "aws-standard", (3,), V35, EARLY | PATCH | {-6 * DAY: V37}),
        Row("storefront/web-staging-euw1", on.AWS, "aws-standard", (4, 2), V35, EARLY | PATCH | {-3 * DAY: V37}),
        Row("payments/ledger-staging-euw1", on.AWS, "aws-standard", (3,), V36_OLD, PATCH | {-3 * DAY: V37}, Snag.DISRUPTION_BUDGET, 2 * HOUR),
        Row("payments/checkout-staging-euw1", on.AWS, "aws-standard", (3,), V36, {-3 * DAY: V37}, Snag.UPGRADE_HOOK, 20 * HOUR),
        Row("identity/login-staging-weu", on.AZURE_POOLS, None, (3,), V36, {-3 * DAY: V37}),
        Row("search/index-staging-use1", on.EKS, "eks-managed", (3,), V35, LATE | {-6 * DAY: V37}),
        Row("platform/tools-dev-euw1", on.KAMAJI, None, (3,), V36, {-6 * DAY: V37}),
        Row("platform/runners-prod-euw1", on.AWS, "aws-standard", (8,), V36, {-7 * HOUR: V37}),
        Row("data/warehouse-dev-weu", on.AKS, None, (3,), V37, created=-9 * DAY),
        # Their turn comes while the demo runs.
        Row("storefront/web-prod-use1", on.AWS, "aws-standard", (14, 6), V36, {4 * MINUTE: V37}, pace=2 * MINUTE),
        Row("storefront/catalog-prod-euw1", on.AWS, "aws-standard", (8, 4), V35, LATE | {40 * MINUTE: V37}),
        Row("identity/login-prod-eus", on.AZURE_POOLS, None, (6, 3), V36, {80 * MINUTE: V37}, pace=5 * MINUTE),
        Row("platform/metrics-prod-euw1", on.AWS, "aws-standard", (6, 3), V36_OLD, PATCH | {2 * HOUR: V37}, pace=5 * MINUTE),
        Row("search/index-prod-euw1", on.EKS, "eks-managed", (9, 3), V36, {3 * HOUR: V37}, pace=5 * MINUTE),
        Row("storefront/web-prod-apse2", on.AWS, "aws-standard", (10, 4), V36, {4 * HOUR: V37}, pace=6 * MINUTE),
        # Their class has a new image.
        Row("media/stream-prod-euw1", on.AWS, "aws-flatcar", (44, 20), V36, pace=2 * MINUTE),
        Row("media/encode-prod-use1", on.AWS, "aws-flatcar", (16,), V36, pace=20 * MINUTE),
        Row("media/stream-prod-apse2", on.AWS, "aws-flatcar", (4,), V36, snag=Snag.IMAGE_MISSING),
        Row("media/library-prod-euw1", on.AWS, "aws-flatcar", (3, 3), V36, snag=Snag.ON_DELETE),
        Row("media/stream-staging-euw1", on.AWS, "aws-flatcar", (3,), V36),
        # Not asked yet.
        Row("data/insights-prod-euw4", on.GKE_AUTOPILOT, None, (), V36),
        Row("data/warehouse-prod-weu", on.AKS, None, (6, 3), V35, LATE),
        Row("identity/directory-prod-weu", on.AZURE, "azure-standard", (3,), V36_OLD, PATCH),
        Row("platform/registry-prod-euw1", on.AWS, "aws-2025", (3,), V36),
        Row("platform/vault-prod-euw1", on.AWS, "aws-2025", (3,), V35),
        Row("platform/tenants-prod-euw1", on.KAMAJI, None, (5,), V36),
        Row("storefront/legacy-prod-euw1", on.AWS, "aws-2025", (4,), V34, deleted=-17 * DAY),
    ),
    DATACENTER: (
        Row("erp/finance-prod-fra", on.VSPHERE, "vsphere-standard", (6, 2), V35, {-50 * MINUTE: V36}, pace=12 * MINUTE),
        Row("erp/orders-prod-fra", on.VSPHERE, "vsphere-standard", (4,), V35, {-6 * HOUR: V36}, Snag.MACHINE_HOOK),
        Row("erp/orders-staging-fra", on.VSPHERE, "vsphere-standard", (3,), V35, EARLY | PATCH, tier="pilot"),
        Row("erp/finance-staging-fra", on.VSPHERE, "vsphere-standard", (3,), V35, LATE, tier="pilot"),
        Row("erp/archive-prod-ams", on.VSPHERE, None, (3,), V33, created=-347 * DAY),
        Row("research/hpc-prod-ams", on.METAL, None, (8, 4), V35, {-2 * DAY: V36}, Snag.LAST_GROUP_WAITS, pace=8 * MINUTE, note="The memory nodes move when the climate run ends."),
        Row("research/genomics-prod-ams", on.OPENSTACK, "openstack-standard", (6,), V36_OLD, PATCH, Snag.NODE_DOWN, snag_at=-40 * MINUTE, tier="pilot"),
        Row("research/sandbox-dev-ams", on.OPENSTACK, "openstack-standard", (2,), V36, tier="sandbox"),
        Row("research/portal-prod-ams", on.OPENSTACK, "openstack-standard", (3,), V36_OLD, PATCH, Snag.WORKER_LOST, snag_at=-3 * HOUR, tier="pilot"),
        Row("corp/intranet-prod-fra", on.VSPHERE, "vsphere-standard", (3,), V36, snag=Snag.UNWATCHED, snag_at=-2 * HOUR),
        Row("corp/mail-prod-fra", on.VSPHERE, None, (4,), V36, etcd=3),
        Row("corp/reports-prod-weu", on.AKS, None, (4,), V36),
    ),
    EDGE: (
        Row("retail/store-prod-berlin", on.RKE2, "rke2-edge", (2,), V35, LATE),
        Row("retail/store-prod-lyon", on.RKE2, "rke2-edge", (2,), V35, LATE),
        Row("retail/store-prod-madrid", on.RKE2, "rke2-edge", (2,), V36),
        Row("retail/store-prod-milan", on.RKE2, "rke2-edge", (2,), V36, snag=Snag.CONTROL_PLANE_DOWN, snag_at=-25 * MINUTE),
        Row("retail/store-staging-lab", on.RKE2, "rke2-edge", (2,), V36, {-3 * DAY: V37}),
        Row("logistics/depot-prod-gdansk", on.RKE2, "rke2-edge", (4,), V35, {-8 * HOUR: V36}, Snag.VOLUME),
        Row("logistics/tracking-prod-hel", on.K0S, None, (3,), V36_OLD, PATCH),
        Row("logistics/tracking-dev-hel", on.K0S, None, (2,), V37, created=-15 * DAY),
        Row("factory/line-prod-brno", on.OPENSHIFT, None, (4,), V35),
        Row("factory/vision-prod-brno", on.METAL, None, (3,), V36),
    ),
}
# fmt: on


class ClassRow(NamedTuple):
    name: str
    platform: Platform
    flaw: Flaw | None = None
    flawed: timedelta = -200 * DAY
    # By default the platform's.
    image: Image | None = None
    # When the class is given each new image. All of its clusters then roll it out.
    edits: dict[timedelta, Image] = {}


CLASSES = {
    CLOUD: (
        ClassRow("aws-standard", on.AWS),
        ClassRow("aws-2025", on.AWS, Flaw.OUTDATED, -20 * DAY, image=UBUNTU_22),
        ClassRow("aws-flatcar", on.AWS, image=FLATCAR_OLD, edits={-44 * MINUTE: FLATCAR}),
        ClassRow("eks-managed", on.EKS),
        ClassRow("azure-standard", on.AZURE),
        ClassRow("azure-gpu", on.AZURE, Flaw.BROKEN, -2 * HOUR),
    ),
    DATACENTER: (
        ClassRow("vsphere-standard", on.VSPHERE, image=UBUNTU_22),
        ClassRow("openstack-standard", on.OPENSTACK, image=UBUNTU_22, edits={-8 * DAY: UBUNTU_24}),
    ),
    EDGE: (ClassRow("rke2-edge", on.RKE2), ClassRow("metal-pilot", on.METAL, Flaw.PAUSED, -5 * DAY)),
}
CLASS_ROWS = {row.name: row for rows in CLASSES.values() for row in rows}
OFFERED = (V34, V35, V36_OLD, V36, V37)


def _core(version: str, api: str = "v1beta2") -> tuple[Installed, ...]:
    return (
        Installed("Core", "cluster-api", version),
        Installed("ControlPlane", "kubeadm", version, "Kubeadm", api, api),
        Installed("Bootstrap", "kubeadm", version, "Kubeadm", api, api),
    )


INSTALLED = {
    CLOUD: (
        *_core("v1.14.0"),
        Installed("Infrastructure", "aws", "v2.12.1", "AWS"),
        Installed("ControlPlane", "aws-eks", "v2.12.1", "AWS"),
        Installed("Bootstrap", "aws-eks", "v2.12.1", "EKS"),
        Installed("Infrastructure", "azure", "v1.25.0", "Azure", "v1beta1", "v1beta1"),
        Installed("Infrastructure", "gcp", "v1.12.0", "GCP", "v1beta1", "v1beta1"),
    ),
    DATACENTER: (
        *_core("v1.10.10", "v1beta1"),
        Installed("Infrastructure", "vsphere", "v1.13.1", "VSphere", "v1beta1", "v1beta1"),
        Installed("Infrastructure", "openstack", "v0.12.4", "OpenStack", "v1beta1", "v1beta1"),
    ),
    EDGE: (
        *_core("v1.14.0"),
        Installed("ControlPlane", "rke2", "v0.25.0", "RKE2"),
        Installed("Bootstrap", "rke2", "v0.25.0", "RKE2"),
        Installed("Infrastructure", "vsphere", "v1.16.1", "VSphere"),
        Installed("Infrastructure", "metal3", "v1.13.0", "Metal3"),
    ),
}

# A pipeline rehearses the upgrade on a new cluster this often. One is always pending and one upgrading.
REHEARSAL_EVERY = 10 * MINUTE
REHEARSALS_BEGAN = -3 * REHEARSAL_EVERY - 4 * MINUTE
# The link to the edge drops for the last part of every period.
EDGE_PERIOD, EDGE_UP_FOR = 10 * MINUTE, 7 * MINUTE


def site(source: str, start: datetime, now: datetime) -> Site:
    """A management cluster, with the plans of all clusters that it has held lately or will hold."""
    rows = ROWS[source] + (_rehearsals(now - start) if source == CLOUD else ())
    classes = tuple(
        ClassPlan(
            row.name,
            row.platform,
            start - 360 * DAY,
            OFFERED,
            row.flaw,
            start + row.flawed,
            tuple(start + at for at in row.edits),
        )
        for row in CLASSES[source]
    )
    return Site(
        installed=INSTALLED[source],
        classes=classes,
        plans=tuple(_plan(row, start) for row in rows),
        v1beta1=source == DATACENTER,
        core_upgraded_at={CLOUD: start - 12 * DAY, EDGE: start - 5 * DAY}.get(source),
        earlier_core="v1.13.4",
    )


def is_reachable(source: str, start: datetime, now: datetime) -> bool:
    if source != EDGE:
        return True
    if now < start:
        return not OUTAGE[0] <= now - start < OUTAGE[1]
    return (now - start) % EDGE_PERIOD < EDGE_UP_FOR


def sized_site(clusters: int, machines: int, start: datetime) -> Site:
    """The cloud site's clusters, repeated up to any number, each with that many Machines when at rest."""
    cloud = site(CLOUD, start, start)
    models = [
        plan
        for plan in cloud.plans[: len(ROWS[CLOUD])]
        if not (plan.platform.hosted or plan.deleted or plan.rollouts) and plan.created < start - HISTORY
    ]
    control_plane = 3 if machines > 4 else 1
    workers = machines - control_plane
    sizes = [size for size in (workers - workers // 3, workers // 3) if size]
    plans = (
        replace(
            model,
            name=f"{model.name}-{number}",
            control_plane_replicas=control_plane,
            groups=_groups(tuple(sizes)),
            # However large, a cluster is through with one upgrade before the next is due.
            pace=min(model.pace, DAY / machines),
        )
        for number, model in zip(range(clusters), cycle(models))
    )
    return replace(cloud, plans=tuple(plans))


def _rehearsals(elapsed: timedelta) -> tuple[Row, ...]:
    latest = (elapsed - REHEARSALS_BEGAN) // REHEARSAL_EVERY
    rows = []
    for number in range(max(0, latest - 3), latest + 1):
        created = REHEARSALS_BEGAN + number * REHEARSAL_EVERY
        rows.append(
            Row(
                f"platform/rehearsal-{4100 + number}-ci-euw1",
                on.AWS,
                "aws-standard",
                (6,),
                V36,
                {created + 3 * MINUTE: V37},
                Snag.SLOW_START,
                REHEARSAL_EVERY,
                created=created,
                deleted=created + 25 * MINUTE,
                pace=timedelta(seconds=70),
            )
        )
    return tuple(rows)


def _groups(sizes: tuple[int, ...]) -> tuple[tuple[str, int], ...]:
    return tuple(zip(("general", "memory"), sizes, strict=False))


def _plan(row: Row, start: datetime) -> Plan:
    namespace, name = row.place.split("/")
    env, region = name.split("-")[-2:]
    snag_at = None if row.snag_at is None else start + row.snag_at
    # A cluster with no class has its platform's image throughout.
    images = CLASS_ROWS[row.cluster_class] if row.cluster_class else ClassRow("", row.platform)
    return Plan(
        namespace=namespace,
        name=name,
        platform=row.platform,
        created=start + row.created,
        version=row.version,
        image=images.image or row.platform.image,
        labels=(("env", env), ("region", region), ("team", namespace), ("tier", row.tier)),
        acknowledged=(start - HOUR, start + 14 * DAY, row.note) if row.note else None,
        cluster_class=row.cluster_class,
        groups=_groups(row.workers),
        upgrades=tuple(Upgrade(start + at, tuple(path.split())) for at, path in row.upgrades.items()),
        rollouts=tuple(Rollout(start + at, image) for at, image in images.edits.items()),
        etcd_replicas=row.etcd,
        trouble=row.snag and Trouble(row.snag, row.lasts, snag_at),
        deleted=None if row.deleted is None else start + row.deleted,
        pace=row.pace,
    )
