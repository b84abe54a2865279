"""A provider is one row of `collector/objects/providers.py`, which the rules look up when they judge."""

import ast
import re
from pathlib import Path

import msgspec

from collector import rules
from collector.objects.providers import PROVIDERS, provider_of, short_name
from collector.objects.records import MachineGroup, Record

NAMES = {short_name(provider.kind) for provider in PROVIDERS}
NAMES |= {"AWS", "Azure", "GCP", "EKS", "AKS", "GKE", "K3s", "KCP", "Rancher", "HyperShift"}
ANY_NAME = "|".join(sorted(NAMES))
# At the start of a word in any case, or inside a CamelCase word as the provider spells it.
PROVIDER_NAME = re.compile(f"(?<![A-Za-z])(?i:{ANY_NAME})|(?<=[a-z])(?:{ANY_NAME})")


def names_in(source):
    """Provider names in identifiers and one-word strings. Comments and sentences may give examples."""
    values = (value for node in ast.walk(ast.parse(source)) for _, value in ast.iter_fields(node))
    words = {value for value in values if isinstance(value, str) and " " not in value}
    return sorted(filter(PROVIDER_NAME.search, words))


def test_no_rule_names_a_provider():
    leaks = {path.name: names_in(path.read_text()) for path in Path(rules.__file__).parent.rglob("*.py")}
    assert "waits.py" in leaks
    assert {name: found for name, found in leaks.items() if found} == {}


def test_the_search_finds_names_in_strings_and_identifiers():
    source = "is_eks = says('NodeKubeadmLabels') or hook('/rke2-cleanup') or weeks  # ROSA"
    assert names_in(source) == ["/rke2-cleanup", "NodeKubeadmLabels", "is_eks"]


def stored(**fields):
    return msgspec.msgpack.decode(msgspec.msgpack.encode({"name": "shop", **fields}), type=Record)


def test_a_record_stored_by_an_older_release_gets_the_current_row():
    record = stored(
        type="ControlPlane",
        group="controlplane.cluster.x-k8s.io",
        kind="K0smotronControlPlane",
        has_machines=True,
        implied_suffix="+outdated",
    )
    assert provider_of(record).implied_suffix == "+k0s.0"
    assert not provider_of(record).runs_on_machines(record)


def test_a_stored_control_plane_of_an_unknown_kind_keeps_its_machines():
    record = stored(type="ControlPlane", group="example.com", kind="OtherControlPlane", has_machines=True)
    assert provider_of(record).runs_on_machines(record)


def test_a_stored_group_keeps_its_tag():
    assert isinstance(stored(type="Group", group="cluster.x-k8s.io", kind="MachineSet"), MachineGroup)
