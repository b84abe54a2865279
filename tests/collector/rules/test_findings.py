import re
from datetime import date, timedelta

import pytest

from collector.reports import Severity, WaitReason
from collector.rules.finding_codes import FINDING_CODES
from collector.rules.goals.readiness import BlockerReason
from tests.support.builders import (
    CAPI,
    NEW,
    NEWER,
    OLD,
    START,
    cluster_class,
    condition,
    definition,
    edit,
    host,
    joining,
    leaving,
    machine,
    managed,
    resource,
    shop,
    stamp,
)
from tests.support.needs import ROOT
from tests.support.verdicts import codes, fleet, judged

DAY = 24 * 60


def cluster_api(version):
    provider = resource(f"clusterctl.{CAPI}/v1alpha3", "Provider", "cluster-api")
    return [provider | {"type": "CoreProvider", "version": version}]


def at_rest(plane, kubelet):
    """A stand-alone Machine, which nothing will ever move."""
    return [*shop(plane, [plane], (), topology=False), machine("lone", kubelet)]


def worker(*parts, **options):
    return shop(workers=[OLD, host(OLD, *parts, **options)])


def expiring(minutes):
    return shop(cp=[host(OLD, status={"certificatesExpiryDate": stamp(minutes)})])


def sharing(second):
    return edit(shop(workers=[OLD, second]), "shop-md-1", status={"nodeRef": {"name": "shop-md-0"}})


def restored(counted):
    orphan = host(OLD, metadata={"labels": {f"{CAPI}/control-plane": ""}})
    return [*edit(shop(cp=()), "shop-cp", status={"replicas": counted}), machine("orphan", orphan)]


def in_class(*conditions, **patch):
    return [*shop(), cluster_class(*conditions, **patch)]


# For each code: objects that raise it, and objects just short of raising it.
CASES = {
    "UnreadableAcknowledgement": tuple(
        edit(shop(), "shop", metadata={"annotations": {"capiscope/acknowledged-until": until}})
        for until in ("01/02/2027", "2027-02-01")
    ),
    "KubeletNewerThanControlPlane": (at_rest(OLD, "v1.34.0"), at_rest(OLD, "v1.33.99")),
    "KubeletTooOld": (at_rest(NEWER, "v1.31.9"), at_rest(NEWER, "v1.32.0")),
    "ControlPlaneSkew": (shop(NEWER, [OLD, NEWER]), shop(NEWER, [OLD, NEW, joining(NEWER)])),
    "WorkersBehind": (shop(NEW, [NEW], topology=False), shop(NEW, [NEW], [OLD, joining(NEW)])),
    "EndOfLife": (at_rest(OLD, "v1.31.9"), at_rest(OLD, "v1.32.0")),
    "EndOfLifeSoon": (at_rest(OLD, "v1.32.0"), at_rest(OLD, OLD)),
    "KubeletDiffersFromSpec": (worker("v1.33.3"), worker("v1.33.3", conditions=[condition("Updating")])),
    "SuffixOnlyMismatch": (
        worker(f"{OLD}+k0s", conditions=[condition("UpToDate", "False", "Updating")]),
        worker(f"{OLD}+k0s", conditions=[condition("UpToDate")]),
    ),
    "AheadOfTarget": (managed(OLD, NEW), managed(OLD, "v1.33.5")),
    "UnreadableVersion": (worker("latest"), worker("1.33.4")),
    "MachinesLeftBehind": (at_rest(OLD, "v1.33.3"), at_rest(OLD, OLD)),
    "MachinesNotAdopted": (restored(counted=0), restored(counted=1)),
    "DuplicateNode": (sharing(OLD), sharing(leaving(OLD))),
    "CertificatesExpiring": (expiring(30 * DAY), expiring(30 * DAY + 1)),
    "OutdatedRefs": (
        [cluster_class(version="v1beta1"), definition("DevMachineTemplate", v1beta2="v1beta1_v1beta2")],
        [cluster_class(version="v1beta1"), definition("DevMachineTemplate", v1beta2="v1alpha4_v1beta1")],
    ),
    "ClassPaused": (
        in_class(metadata={"annotations": {f"{CAPI}/paused": ""}}),
        in_class(condition("Paused", "False")),
    ),
    "ClassVariablesNotReady": (
        in_class(condition("VariablesReady", "False")),
        in_class(condition("VariablesReady", "Unknown")),
    ),
    "ClassRefsUnresolved": (
        in_class(condition("RefVersionsUpToDate", "Unknown")),
        in_class(condition("RefVersionsUpToDate", "False")),
    ),
    "ClassMissing": (in_class(name="other"), in_class(name="other", metadata={"namespace": "elsewhere"})),
    "DeprecatedContract": (
        [definition("DevMachineTemplate", v1beta1="v1beta2")],
        [definition("DevMachineTemplate", v1beta1="v1beta1", v1beta2="v1beta1")],
    ),
    "ClusterAPIEndOfLife": (cluster_api("v1.9.9"), cluster_api("v1.10.0")),
}


# NotReconciled takes two readings, and BehindLatestPatch a release feed. They have their tests elsewhere.
ONE_READING = [code for code in FINDING_CODES if code not in ("NotReconciled", "BehindLatestPatch")]


def everywhere(objects):
    report = fleet(objects)
    holders = (*report.clusters, *report.cluster_classes, report.sources[0].management)
    return {found.code: found for holder in holders for found in holder.findings}


@pytest.mark.parametrize("code", ONE_READING)
def test_each_code_is_raised_and_says_what_where_why_and_what_to_do(code):
    found = everywhere(CASES[code][0])[code]
    assert found.object.name in found.message
    assert found.why
    assert found.action


@pytest.mark.parametrize("code", ONE_READING)
def test_just_short_of_each_code_it_is_not_raised(code):
    assert code not in everywhere(CASES[code][1])


def test_a_healthy_supported_cluster_has_no_findings():
    assert everywhere(in_class()) == {}


@pytest.mark.parametrize(("kubelet", "raised"), [("v1.24.0", True), ("v1.25.0", False)])
def test_kubelets_before_1_25_may_lag_only_two_minors(kubelet, raised):
    plane = f"v1.{int(kubelet[3:5]) + 3}.0"
    assert ("KubeletTooOld" in everywhere(at_rest(plane, kubelet))) == raised


def test_a_kubelet_must_be_no_newer_than_the_oldest_api_server():
    assert "KubeletNewerThanControlPlane" in everywhere(shop(NEW, [OLD, NEW], [NEW]))


@pytest.mark.parametrize(
    ("days_left", "found"), [(91, []), (90, ["EndOfLifeSoon"]), (0, ["EndOfLifeSoon"]), (-1, ["EndOfLife"])]
)
def test_end_of_life_turns_on_the_sources_own_date(days_left, found):
    assert codes(judged(shop(), end_of_life={"1.33": START.date() + timedelta(days=days_left)})) == found


def test_a_vendors_date_lifts_end_of_life():
    assert codes(judged(at_rest("v1.30.0", "v1.30.0"), end_of_life={"v1.30": date(2030, 1, 1)})) == []


@pytest.mark.parametrize("version", ["v1.1.0", "v1.99.0"])
def test_an_unknown_minor_is_never_end_of_life(version):
    assert codes(judged(at_rest(version, version), 9000 * DAY)) == []


def test_many_objects_with_one_fault_make_one_finding():
    (found,) = judged(shop(workers=[host(OLD, "v1.33.3")] * 9)).findings
    assert found.message.endswith("shop-md-1, shop-md-2, shop-md-3 and 5 more.")


def test_a_class_shows_its_errors_on_its_clusters_but_not_its_advice():
    broken = in_class(condition("VariablesReady", "False"), condition("RefVersionsUpToDate", "False"))
    assert codes(judged(broken)) == ["ClassVariablesNotReady"]


def test_a_class_outside_what_was_read_is_missing_only_if_the_controller_says_so():
    said = condition("TopologyReconciled", "False", "ReconcileFailed", 'ClusterClass.x "standard" not found')
    assert codes(judged(edit(shop(), "shop", said))) == ["ClassMissing"]
    assert codes(judged(in_class(name="other"), refused=["ClusterClass"])) == []


def test_a_cluster_in_deletion_is_not_faulted_for_its_versions():
    objects = edit(at_rest(OLD, NEW), "shop", metadata={"deletionTimestamp": stamp(0)})
    assert codes(judged(objects)) == []


def terms_under(page, heading):
    """The words in backticks that begin the list items of a section of the docs."""
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^- ([^:]+):", section, re.MULTILINE))))


@pytest.mark.parametrize("severity", Severity)
def test_the_docs_have_an_entry_for_each_code_under_its_severity(severity):
    codes_of_severity = {code for code, entry in FINDING_CODES.items() if entry.severity is severity}
    assert terms_under("findings", severity) == codes_of_severity


def test_the_docs_have_an_entry_for_each_blocker_and_wait():
    assert terms_under("findings", "Readiness for the next version") == set(BlockerReason)
    assert terms_under("upgrades", "Waits") == set(WaitReason)


def test_a_day_that_does_not_exist_acknowledges_nothing():
    until = {"capiscope/acknowledged-until": "2027-02-30"}
    report = judged(edit(shop(), "shop", metadata={"annotations": until}))
    assert (report.acknowledgement, codes(report)) == (None, ["UnreadableAcknowledgement"])
