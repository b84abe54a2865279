import pytest

from tests.support.builders import CAPI, cluster_class, condition, definition, obj
from tests.support.verdicts import codes, fleet

GROUP = f"infrastructure.{CAPI}"
REFS = [("DevClusterTemplate", "infra"), ("DevMachineTemplate", "nodes")]
BOTH = [(kind, name, "v1beta1", "v1beta2") for kind, name in REFS]
QUOTED = [
    f'Ref "{GROUP}/v1beta1, Kind={kind} team/{name}" should be "{GROUP}/v1beta2, Kind={kind} team/{name}"'
    for kind, name in REFS
]
DRAFT = ", ".join(
    f"{GROUP}/v1beta1, Kind={kind} should be {GROUP}/v1beta2, Kind={kind}" for kind, _ in REFS * 2
)
FORMATS = {
    "the draft": ("ClusterClassValidationSucceeded", DRAFT),
    "v1.3": ("RefVersionsUpToDate", ", ".join(reversed(QUOTED))),
    "v1.9": ("RefVersionsUpToDate", "\n".join(f"* {item}" for item in QUOTED)),
    "v1.11": (
        "RefVersionsUpToDate",
        "The following templateRefs are not using the latest apiVersion:\n"
        + "\n".join(f"* {kind} {name}: current: v1beta1, latest: v1beta2" for kind, name in REFS),
    ),
}


def judged(*objects):
    (report,) = fleet(list(objects)).cluster_classes
    return report


def saying(*conditions, **patch):
    """A class on v1beta1 refs with only those conditions."""
    found = cluster_class(version="v1beta1", **patch)
    return {**found, "status": {"conditions": list(conditions)}}


def labelled(**contracts):
    return [definition(kind, **contracts) for kind, _ in REFS]


def outdated(report):
    return [(ref.kind, ref.name, ref.current, ref.latest) for ref in report.outdated_refs]


@pytest.mark.parametrize("release", FORMATS)
def test_outdated_refs_are_read_from_every_message_format(release):
    type_, message = FORMATS[release]
    report = judged(saying(condition(type_, "False", message=message)))
    assert (outdated(report), report.outdated_refs_from, report.state) == (BOTH, "Condition", "Outdated")
    assert [(ref.latest, ref.outdated) for ref in report.refs] == [("v1beta2", True)] * 2


def test_the_drafts_lower_case_true_is_true():
    assert judged(saying(condition("ClusterClassValidationSucceeded", "true"))).state == "Valid"


def test_refs_listed_in_another_order_are_no_change():
    first, second = (
        saying(condition("RefVersionsUpToDate", "False", message=", ".join(items)))
        for items in (QUOTED, QUOTED[::-1])
    )
    assert judged(first) == judged(second)


def test_a_message_in_no_known_format_is_shown_and_clears_no_ref():
    report = judged(saying(condition("RefVersionsUpToDate", "False", message="new wording")))
    assert "new wording" in report.findings[0].message
    assert [ref.outdated for ref in report.refs] == [None, None]


@pytest.mark.parametrize(
    ("contracts", "latest"),
    [
        ({"v1beta1": "v1beta2_v1alpha4"}, "v1beta2"),
        ({"v1beta1": "v1_v2beta1_v1beta2"}, "v1"),
        ({"v1beta1": "v1beta2_v1beta10"}, "v1beta10"),
        ({"v1beta1": "v1", "v1beta2": "v1alpha4"}, "v1alpha4"),
    ],
)
def test_contract_labels_give_the_latest_version_with_no_condition(contracts, latest):
    report = judged(saying(), *labelled(**contracts))
    assert ({ref.latest for ref in report.outdated_refs}, report.outdated_refs_from) == (
        {latest},
        "ContractLabels",
    )


def test_a_release_before_v1beta2_reads_only_the_v1beta1_label():
    older = saying(apiVersion=f"{CAPI}/v1beta1")
    assert outdated(judged(older, *labelled(v1beta1="v1beta1", v1beta2="v1beta2"))) == []


def test_labels_outweigh_the_condition_for_the_refs_that_they_cover():
    stale = saying(condition("RefVersionsUpToDate", "False", message=FORMATS["v1.11"][1]))
    current = labelled(v1beta2="v1beta1")
    assert outdated(judged(stale, *current)) == []
    report = judged(stale, current[0])
    assert (outdated(report), [ref.outdated for ref in report.refs]) == (BOTH[1:], [False, True])


@pytest.mark.parametrize("edited", [1, 2])
def test_a_ref_edited_during_a_pause_is_outdated_in_neither_the_finding_nor_the_table(edited):
    found = saying(
        condition("RefVersionsUpToDate", "False", message=FORMATS["v1.11"][1]),
        metadata={"annotations": {f"{CAPI}/paused": ""}},
    )
    parts = (
        found["spec"]["infrastructure"],
        found["spec"]["workers"]["machineDeployments"][0]["infrastructure"],
    )
    for part in parts[:edited]:
        part["templateRef"]["apiVersion"] = f"{GROUP}/v1beta2"
    report = judged(found)
    assert outdated(report) == BOTH[edited:]
    assert [ref.name for ref in report.refs if ref.outdated] == [name for _, name in REFS[edited:]]
    assert ("OutdatedRefs" in codes(report)) == (edited == 1)


def test_labels_answer_when_the_controller_says_only_to_check_its_logs():
    report = judged(saying(condition("RefVersionsUpToDate", "Unknown")), *labelled(v1beta2="v1beta2"))
    assert (outdated(report), codes(report)) == (BOTH, ["ClassRefsUnresolved", "OutdatedRefs"])


def test_a_remediation_template_is_listed_but_not_checked():
    ref = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "DevMachineTemplate", "name": "fix"}
    found = cluster_class(spec={"controlPlane": {"healthCheck": {"remediation": {"templateRef": ref}}}})
    report = judged(found, *labelled(v1beta2="v1beta2"))
    assert {ref.name: ref.outdated for ref in report.refs} == {"infra": False, "fix": None, "nodes": False}
    assert report.state == "Valid"


@pytest.mark.parametrize(
    ("state", "found"),
    [
        ("Unknown", saying()),
        ("Unknown", cluster_class(metadata={"generation": 2}, status={"observedGeneration": 1})),
        ("Paused", cluster_class(metadata={"annotations": {f"{CAPI}/paused": ""}})),
    ],
)
def test_a_class_that_is_paused_or_not_reconciled_is_not_called_valid(state, found):
    report = judged(found)
    assert (report.state, report.outdated_refs_from) == (state, None)


def test_the_old_name_of_the_variables_condition_counts():
    assert judged(saying(condition("VariablesReconciled", "False", severity="Error"))).state == "Broken"


def test_the_inventory_and_the_contract_labels_describe_the_management_cluster():
    def provider(name, type_, version):
        return obj("Provider", name, api_version=f"clusterctl.{CAPI}/v1alpha3", type=type_, version=version)

    objects = [
        cluster_class(),
        provider("cluster-api", "CoreProvider", "v1.14.0"),
        provider("infrastructure-dev", "InfrastructureProvider", "v0.3.0"),
        *labelled(v1beta1="v1beta2"),
    ]
    management = fleet(objects).sources[0].management
    assert (management.cluster_api_version, management.api_version) == ("v1.14.0", "v1beta2")
    assert [(found.name, found.version, found.deprecated_contract) for found in management.providers] == [
        ("cluster-api", "v1.14.0", None),
        ("infrastructure-dev", "v0.3.0", True),
    ]
