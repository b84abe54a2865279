import json
import tracemalloc

import kubernetes
import pytest

from collector.sources.live import replies
from collector.sources.live.failures import RequestError

ITEMS = [{"name": 'é "}],\\ 𝄞'}, {"nested": {"items": [1, 2.5, None]}}]
LIST = json.dumps(
    {"kind": "List", "items": ITEMS, "metadata": {"resourceVersion": "12"}}, ensure_ascii=False, indent=1
).encode()


@pytest.fixture(autouse=True)
def _no_read_ahead(monkeypatch):
    monkeypatch.setattr(replies, "READ_AHEAD", 1)


def items_of(*pieces):
    items = []
    return items, replies.read_list(iter(pieces), items.append).resource_version


def test_a_list_reads_the_same_wherever_it_is_split():
    for at in range(1, len(LIST)):
        assert items_of(LIST[:at], LIST[at:]) == (ITEMS, "12")


@pytest.mark.parametrize(
    "odd", [{}, {"spec": [{}, {"metadata": 0}]}, {"status": "\ud800"}, {"version": "v1"}, {"metadata": 3}]
)
def test_items_decoded_several_at_once_are_the_same_items(odd):
    items = [{"metadata": {"name": number}} | odd for number in range(5)]
    body = json.dumps({"items": items, "after": [{}, {"metadata": 0}]}, separators=(",", ":")).encode()
    for at in range(1, len(body)):
        assert items_of(body[:at], body[at:]) == (items, "")
        with pytest.raises(RequestError, match="cut short"):
            items_of(body[:at])


@pytest.mark.parametrize("read_ahead", [30, 70, 200])
def test_a_list_of_many_windows_gives_each_item_once(monkeypatch, read_ahead):
    monkeypatch.setattr(replies, "READ_AHEAD", read_ahead)
    items = [{"metadata": {"name": "n" * number}} for number in range(20)]
    body = json.dumps({"items": items, "metadata": {"resourceVersion": "7"}}, separators=(",", ":")).encode()
    pieces = [body[at : at + 9] for at in range(0, len(body), 9)]
    assert items_of(*pieces) == (items, "7")
    for count in range(len(pieces)):
        with pytest.raises(RequestError, match="cut short"):
            items_of(*pieces[:count])


def test_only_managed_fields_are_left_out():
    client_names = kubernetes.client.V1ObjectMeta.attribute_map.values()
    metadata = {name: name for name in client_names if name != "managedFields"}
    item = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"a": None}, "status": {}}
    sent = item | {"metadata": metadata | {"managedFields": []}}
    items, _ = items_of(json.dumps({"items": [sent, sent]}, separators=(",", ":")).encode())
    assert items[0] == item


def test_no_beginning_of_a_list_passes_for_the_whole():
    for at in range(len(LIST)):
        with pytest.raises(RequestError, match="cut short"):
            items_of(LIST[:at])


def test_null_items_are_an_empty_list():
    assert items_of(b'{"items": null}') == ([], "")


@pytest.mark.parametrize("body", [b"{}", b"[]", b"<html>", b'{"items": 3}', b'{"items": [3]}'])
def test_what_is_no_list_is_never_taken_for_an_empty_one(body):
    with pytest.raises(RequestError, match="not from a Kubernetes API"):
        items_of(body)


def test_memory_does_not_grow_with_the_length_of_a_list():
    item = json.dumps({"text": "x" * 10_000}).encode() + b","
    tracemalloc.start()
    replies.read_list(iter([b'{"items": [', *2000 * [item], b"{}]}"]), lambda item: None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000


def test_an_endless_value_is_refused():
    def endless():
        yield b'{"items": [{"text": "'
        while True:
            yield b"x" * 2**20

    with pytest.raises(RequestError, match="more than 32 MB"):
        replies.read_list(endless(), print)
