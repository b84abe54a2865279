import json

import msgspec
import pytest
import yaml

from collector.sources.dumps import read_dump
from tests.support.builders import classic, worker
from tests.support.dumps import as_list, dumped, save, store


def renamed(name):
    text = json.dumps(classic())
    return json.loads(text.replace('"shop"', f'"{name}"').replace('"team"', f'"{name}"'))


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_null_is_a_name_like_any_other(tmp_path, write):
    def report(name):
        (tmp_path / "dump").write_text(write(as_list(renamed(name))))
        return msgspec.json.encode(dumped(tmp_path / "dump")).replace(name.encode(), b"null")

    assert report("null") == report("nulk")


@pytest.mark.django_db
def test_a_cluster_named_null_is_stored_and_served(client):
    store(renamed("null"))
    (cluster,) = client.get("/api/v1/clusters?namespace=null").json()["items"]
    assert (cluster["namespace"], cluster["name"]) == ("null", "null")
    assert client.get("/clusters/eu/null/null").status_code == 200


def test_the_nulls_of_a_rancher_bundle_are_absent_values(tmp_path):
    machine = worker("v1.35.1", "v1.35.1", "null")
    expected = read_dump([save(tmp_path / "plain.json", [machine])]).records
    machine["metadata"]["deletionTimestamp"] = "null"
    machine["spec"]["infrastructureRef"] = machine["spec"].get("infrastructureRef", {}) | {
        "namespace": "null"
    }
    machine["status"] |= {"failureMessage": "null", "deletion": "null"}
    (tmp_path / "bundle.yaml").write_text(
        yaml.safe_dump(as_list([machine]) | {"metadata": {"continue": "null"}})
    )
    assert read_dump([str(tmp_path / "bundle.yaml")]).records == expected
    assert expected[0].name == "null"
