import csv
import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from collector.objects.parse import reading_of
from collector.objects.reading import Gap
from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import record_failure
from tests.support.builders import CAPI, NEW, OLD, START, at, fleet_class, fleet_cluster, host, joining, stamp
from tests.support.dumps import store
from tests.support.recordings import frames, ingest


@pytest.fixture
def verdict(api):
    return lambda version="v1.34", **query: api("gate", version=version, **query)["verdict"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (fleet_cluster("newer", "v1.35.0"), "Done"),
        (fleet_cluster("scaling", NEW, workers=[NEW, joining(NEW)]), "Done"),
        (fleet_cluster("leaving", deleting=True), "Done"),
        (fleet_cluster("new", NEW, control_plane=[], workers=[], initialized=False), "Done"),
        (fleet_cluster("new-but-old", control_plane=[], workers=[], initialized=False), "NotDone"),
        (fleet_cluster("not-asked"), "NotDone"),
        (fleet_cluster("rolling", NEW, workers=[OLD, NEW]), "NotDone"),
        (fleet_cluster("beyond", "v1.35.0", workers=[NEW]), "NotDone"),
        (fleet_cluster("stale-image", NEW, workers=[host(NEW, OLD)]), "NotDone"),
        (fleet_cluster("silent", NEW, workers=[host(NEW, None)]), "Unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0]["metadata"]["name"],
)
def test_one_cluster_decides_the_gate_beside_one_that_is_done(verdict, other, expected):
    store(fleet_cluster("done", NEW), other)
    assert verdict() == expected


def test_the_gate_names_what_is_in_the_way_and_what_it_judged(api):
    prod = {"labels": {"env": "prod"}}
    store(
        fleet_cluster("a", NEW, **prod),
        fleet_cluster("b", **prod),
        fleet_cluster("c", deleting=True, **prod),
        fleet_cluster("d"),
    )
    gate = api("gate", version="1.34", selector="env=prod")
    assert (gate["reason"], gate["counted"], gate["done"]) == ("1 of 2 clusters has not got to v1.34.", 2, 1)
    assert [(item["name"], item["reason"]) for item in gate["blocking"]] == [("b", f"It still runs {OLD}")]
    assert [item["name"] for item in gate["skipped"]] == ["c"]
    assert gate["scope"] == {
        "selector": "env=prod",
        "sources": ["eu"],
        "namespaces": [],
        "limited": False,
        "sourceNamespaces": {},
    }


def test_nothing_to_judge_is_never_done(verdict):
    assert verdict() == "Unknown"
    store(fleet_cluster("done", NEW), fleet_cluster("leaving", NEW, deleting=True))
    assert (verdict(), verdict(selector="env=typo"), verdict(name="leaving")) == (
        "Done",
        "Unknown",
        "Unknown",
    )
    assert verdict(source=["eu", "typo"]) == "Unknown"


def test_an_old_reading_is_not_done(api, verdict, clock):
    store(fleet_cluster("done", NEW))
    clock.move_to(START + timedelta(hours=24))
    assert verdict() == "Done"
    clock.shift(1)
    assert verdict() == "Unknown"
    assert api("wave", version=NEW)["positions"]["Unknown"] == 1


def never_read():
    return sources.register(SourceSpec(name="us"))


def failed():
    record_failure(leases.claim(never_read().pk, START), "refused", START)


def partly_read():
    gap = Gap(group=CAPI, kind="MachinePool", message="refused")
    store(fleet_class(), source="us")
    sources.ingest(SourceSpec(name="us", ingested=True), replace(reading_of([]), gaps=[gap]), START)


def malformed():
    store([{**fleet_cluster("unreadable")[0], "spec": {"paused": []}}], source="us")


@pytest.mark.parametrize("spoil", [never_read, failed, partly_read, malformed])
def test_a_source_that_may_hide_a_matching_cluster_keeps_the_gate_shut(api, verdict, spoil):
    store(fleet_cluster("done", NEW, labels={"env": "prod"}))
    spoil()
    gate = api("gate", version=NEW, selector="env=prod")
    assert (gate["verdict"], [doubt["name"] for doubt in gate["missingSources"]]) == ("Unknown", ["us"])
    assert verdict(source="eu") == "Done"
    assert verdict("v1.35") == "NotDone"


def test_a_retired_source_neither_blocks_nor_passes(verdict):
    store(fleet_cluster("done", NEW))
    store(fleet_cluster("behind"), fleet_cluster("there", NEW), source="us")
    sources.retire("us", START)
    assert (verdict(), verdict(source="us", name="there")) == ("Done", "Unknown")


def test_a_build_suffix_must_be_in_the_specs_too(verdict):
    store(fleet_cluster("edge", f"{NEW}+rke2r1"))
    assert [verdict(f"{NEW}{build}") for build in ("", "+rke2r1", "+rke2r2")] == ["Done", "Done", "NotDone"]


@pytest.mark.parametrize("query", [{}, {"version": ""}, {"version": NEW, "state": "UpToDate"}])
def test_the_gate_refuses_a_question_that_could_only_mislead(api, query):
    assert len(api("gate", 400, **query)["invalidParams"]) == 1


def test_the_gate_is_never_done_with_a_machine_behind(verdict):
    chance, seen = random.Random(34), set()
    releases = [OLD, "v1.34.0", NEW, "v1.35.0"]
    for step in range(80):
        kubelets, objects = [], []
        for name in ("a", "b"):
            target = chance.choices(releases, [1, 1, 12, 2])[0]
            options = [(target, target), (target, None), *((d, k) for d in releases for k in releases)]
            machines = chance.choices(options, [120, 4] + [1] * 16, k=4)
            kubelets += [kubelet or declared for declared, kubelet in machines]
            hosts = [host(declared, kubelet, joined=bool(kubelet)) for declared, kubelet in machines]
            objects += fleet_cluster(name, target, control_plane=hosts[:1], workers=hosts[1:])
        store(objects, at=START + timedelta(seconds=step))
        seen.add(answer := verdict(NEW))
        assert answer == "NotDone" or min(kubelets) >= NEW, (step, kubelets)
    assert {"Done", "NotDone"} <= seen


@pytest.mark.parametrize("folder", ["upgrade", "held"])
def test_on_real_upgrades_the_gate_opens_only_after_the_last_old_machine(verdict, clock, folder):
    for frame in frames(folder):
        ingest(frame.objects, frame.at)
        clock.move_to(frame.at)
        machines = [each["spec"]["version"] for each in frame.objects if each["kind"] == "Machine"]
        assert verdict() != "Done" or set(machines) == {NEW}, frame.number
    assert verdict() == "Done"


@pytest.fixture
def wave(db, clock):
    def fleet(first, second):
        asked = {"target": NEW, "workers": [OLD, NEW]}
        return (
            fleet_class(offers=[OLD, "v1.33.5"]),
            fleet_cluster("born-there", NEW),
            fleet_cluster("first", **first),
            fleet_cluster("second", **second),
            fleet_cluster("stuck", NEW, workers=[OLD, joining(NEW)]),
            fleet_cluster("held", paused=True, **asked),
            fleet_cluster("ready"),
            fleet_cluster("sick", available=False),
            fleet_cluster("not-offered", uses="platform/standard", available=False),
        )

    moving, there = {"target": NEW, "workers": [OLD, NEW]}, {"target": NEW}
    drifted = {"target": NEW, "workers": [host(NEW, OLD), NEW]}
    for minute, first, second in ((0, {}, {}), (1, moving, moving), (2, there, drifted), (3, there, there)):
        store(*fleet(first, second), at=at(minute))


def test_the_wave_counts_positions_stalls_and_what_stops_the_rest(wave, api):
    answer = api("wave", version="v1.34")
    positions = {place: count for place, count in answer["positions"].items() if count}
    assert positions == {"Done": 3, "Held": 1, "Stalled": 1, "NotAsked": 3}
    assert [(s["reason"], s["clusters"], s["examples"][0]["name"]) for s in answer["stalls"]] == [
        ("NodeNotJoined", 1, "stuck")
    ]
    blockers = [tuple(blocker.values()) for blocker in answer["blockers"]]
    assert (answer["ready"], blockers) == (1, [("Unhealthy", 2), ("VersionNotOffered", 1)])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"limit": 3}, "stuck held not-offered"),
        ({"position": "Done"}, "born-there first second"),
        ({"ready": "true"}, "ready"),
        ({"ready": "false"}, "not-offered sick"),
        ({"blocker": "VersionNotOffered"}, "not-offered"),
        ({"cause": "Paused"}, "held"),
    ],
)
def test_narrowing_the_waves_list_leaves_its_counts_alone(wave, api, query, expected):
    answer = api("wave", version="v1.34", **query)
    assert ([item["name"] for item in answer["items"]], answer["counted"]) == (expected.split(), 8)


def test_the_share_done_rises_when_a_cluster_got_there_and_not_when_its_record_closed(wave, api):
    def history(**query):
        return {point["at"]: point["done"] for point in api("wave", version="v1.34", **query)["history"]}

    assert [history()[stamp(minute)] for minute in (2, 3, 10)] == [2, 3, 3]
    assert list(history(at=stamp(2)).items())[-1] == (stamp(2), 2)
    assert history(name="ready") == {}


def test_the_wave_exports_what_stops_each_cluster(wave, client):
    rows = csv.DictReader(client.get("/api/v1/wave.csv?version=v1.34&position=NotAsked").text.splitlines())
    assert [(row["name"], row["ready"], row["blockers"]) for row in rows][1:] == [
        ("ready", "true", ""),
        ("sick", "false", "Unhealthy: It is unavailable"),
    ]


def test_sources_export_with_their_errors(client, db):
    failed()
    (row,) = csv.DictReader(client.get("/api/v1/sources.csv").text.splitlines())
    assert (row["name"], row["state"], row["error"], row["lastSuccessAt"]) == ("us", "Failed", "refused", "")
