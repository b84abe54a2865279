"""Simulated objects are ones that Cluster API's own CRDs accept."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from collector.sources.demo import story
from tests.support.needs import shared
from tests.support.processes import wait_until
from tests.support.servers import CRDS, kind_and_version

START = datetime(2026, 12, 25, 12, tzinfo=UTC)


def install(server, release, version):
    """Without the status subresource, one request validates spec and status together."""
    kinds = set()
    for path in shared("crds", f"cluster-api-{release}").iterdir():
        crd = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        versions = crd["spec"]["versions"]
        chosen = next((each for each in versions if each["name"] == version), versions[-1])
        crd["spec"] |= {"versions": [chosen | {"storage": True, "subresources": None}], "conversion": None}
        server.call("POST", CRDS, crd)
        url = f"/apis/{crd['spec']['group']}/{chosen['name']}/{crd['spec']['names']['plural']}"
        wait_until(lambda url=url: server.request("GET", url).status == 200, url)
        kinds.add(crd["spec"]["names"]["kind"])
    return kinds


def shape(value):
    """Objects of one shape differ only in their names, times and numbers."""
    if isinstance(value, dict):
        kept = ("kind", "phase", "status", "reason")
        return frozenset(
            (key, item if key in kept and isinstance(item, str) else shape(item))
            for key, item in value.items()
        )
    return frozenset(map(shape, value)) if isinstance(value, list) else type(value)


def one_of_each_shape(sources):
    times = [START + timedelta(seconds=seconds) for seconds in range(0, 600, 50)]
    objects = (obj for name in sources for at in times for obj in story.site(name, START, at).objects(at))
    return {shape(obj): obj for obj in objects}.values()


def refusal(server, obj):
    kind, version = kind_and_version(obj)
    # Only the server may set a time of deletion.
    metadata = obj["metadata"] | {"namespace": "default", "deletionTimestamp": None}
    url = f"/apis/{kind.group}/{version}/namespaces/default/{kind.plural}?fieldValidation=Strict&dryRun=All"
    response = server.request("POST", url, obj | {"metadata": metadata})
    return None if response.status == 201 else f"{obj['kind']}: {response.json()['message']}"


@pytest.mark.parametrize(
    ("release", "version", "sources"),
    [("v1.14.0", "v1beta2", (story.CLOUD, story.EDGE)), ("v1.10.10", "v1beta1", (story.DATACENTER,))],
)
def test_core_objects_pass_strict_validation(api_server, release, version, sources):
    kinds = install(api_server, release, version)
    try:
        objects = [obj for obj in one_of_each_shape(sources) if obj["kind"] in kinds]
        machine = next(obj for obj in objects if obj["kind"] == "Machine")

        assert {obj["kind"] for obj in objects} == kinds
        assert {refusal(api_server, obj) for obj in objects} == {None}
        assert "status.invented" in refusal(api_server, machine | {"status": {"invented": 1}})
    finally:
        api_server.request("DELETE", CRDS)
        wait_until(lambda: not api_server.call("GET", CRDS)["items"], "the CRDs to go")
