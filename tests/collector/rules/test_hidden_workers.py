"""Workers that exist, but that no Machine and no MachinePool shows."""

import msgspec
import pytest
from msgspec.structs import replace

from collector.models import Source
from collector.objects.kinds import FARGATE_PROFILE
from collector.objects.parse import parse
from collector.objects.reading import Gap
from collector.objects.version import parse_version
from collector.rules.goals.verdict import gate_facts_of, verdict_on
from collector.store.judging import judge_all_due
from tests.support.builders import CAPI, at, cluster_of, group, managed, merged, obj, provider_control_plane
from tests.support.verdicts import Store, fleet, judged, reading

INFRA = f"infrastructure.{CAPI}"
OLD, NEW = "v1.34.0", "v1.35.0"


def profile(cluster="shop", **spec):
    spec = {"clusterName": cluster, **spec}
    return obj("AWSFargateProfile", "pods", api_version=f"{INFRA}/v1beta2", cluster=None, spec=spec)


def gke(version, current, autopilot=True):
    spec, status = {"version": version, "enableAutopilot": autopilot}, {"version": current, "ready": True}
    plane = provider_control_plane(spec, status, "GCPManagedControlPlane", INFRA)
    return [cluster_of(plane), plane]


def fargate(version, current):
    return [*managed(version, current), profile()]


def rosa(version, current):
    plane = provider_control_plane(
        {"version": version}, {"version": current, "ready": True}, "ROSAControlPlane"
    )
    return [cluster_of(plane), plane]


def refusing_profiles(objects):
    gap = Gap(group=INFRA, kind=FARGATE_PROFILE.kind, message="Refused.", tolerated=True)
    return replace(reading(objects), gaps=[gap])


def gate(report, goal):
    facts = gate_facts_of(report, open_upgrade=False)
    return verdict_on(facts, report.upgrade.state, parse_version(goal)).verdict


each_kind = pytest.mark.parametrize(
    ("build", "old", "new", "word"),
    [
        (gke, OLD, NEW, "Autopilot"),
        (fargate, OLD, NEW, "Fargate"),
        (rosa, "4.19.1", "4.20.2", "default pools"),
    ],
)


@each_kind
def test_the_control_plane_alone_is_never_done(build, old, new, word):
    report = judged(build(new, new))
    assert (report.upgrade.state, report.health, gate(report, new)) == ("Unknown", "Healthy", "Unknown")
    [missing], [workers] = report.missing, report.workers.groups
    assert word in workers.unconfirmable
    assert workers.unconfirmable in missing.message
    assert [(each.version, each.replicas) for each in report.workers.segments] == [(None, None)]
    assert (report.workers.progress.desired, report.workers.progress.unknown) == (None, 0)
    assert gate(judged(build(old, old)), new) == "NotDone"


@each_kind
@pytest.mark.django_db
def test_an_upgrade_is_followed_and_ends_with_the_control_planes(build, old, new, word):
    store = Store()
    store.play([build(old, old), build(new, old)])
    assert store.cluster().upgrade.state == "Upgrading"
    store.poll(2, build(new, new))
    assert [record.outcome for record in store.records] == ["Unconfirmed"]


@pytest.mark.django_db
@pytest.mark.parametrize("read", [lambda objects: [*objects, profile()], refusing_profiles])
class TestTheyAreNotTakenForLostObjects:
    def test_an_upgrade_that_is_called_off_is_superseded(self, read):
        store = Store()
        store.play(map(read, [managed(OLD, OLD), managed(NEW, OLD), managed(OLD, OLD)]))
        assert [record.outcome for record in store.records] == ["Superseded"]

    def test_an_upgrade_ends_though_its_last_machines_were_removed(self, read):
        store, workers = Store(), group("shop-md", OLD, [OLD])
        store.play(map(read, [managed(OLD, OLD) + workers, managed(NEW, OLD) + workers, managed(NEW, NEW)]))
        assert [record.outcome for record in store.records] == ["Unconfirmed"]


def test_a_standard_gke_cluster_and_a_rosa_cluster_with_a_pool_have_none():
    assert gate(judged(gke(NEW, NEW, autopilot=False)), NEW) == "Done"
    report = judged([*rosa("4.20.2", "4.20.2"), *group("workers", "4.20.2", (), kind="MachinePool")])
    assert ([each.kind for each in report.workers.groups], report.missing) == (["MachinePool"], ())


@pytest.mark.parametrize("patch", [{}, {"metadata": {"generation": []}}], ids=["whole", "malformed"])
def test_a_profile_affects_only_the_cluster_that_it_names(patch):
    objects = [*managed(NEW, NEW), *managed(NEW, NEW, name="blog"), merged(profile(), patch)]
    assert {each.name: gate(each, "v1.35") for each in fleet(objects).clusters} == {
        "shop": "Unknown",
        "blog": "Done",
    }


def test_nothing_of_a_profiles_spec_is_kept_but_its_cluster():
    record = parse(profile(roleName="hush", additionalTags={"token": "hush"}))
    assert record.cluster_name == "shop"
    assert b"hush" not in msgspec.json.encode(record)


@pytest.mark.django_db
def test_judging_again_remembers_a_refused_kind():
    store = Store()
    store.poll(0, refusing_profiles(managed(NEW, NEW)))
    Source.objects.update(judged_by="older rules")
    judge_all_due(at(1))
    report = store.cluster(1)
    assert (store.view(1).report.state, gate(report, "v1.35")) == ("Ok", "Unknown")
    assert [(entry.kind, entry.unreadable) for entry in report.missing] == [("AWSFargateProfile", True)]
