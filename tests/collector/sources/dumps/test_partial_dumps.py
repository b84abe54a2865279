import base64
import bz2
import gzip
import io
import json
import lzma
import shutil

import pytest
import yaml

from collector.objects.reading import SourceError
from collector.sources.dumps import files, read_dump
from tests.support.builders import classic, worker
from tests.support.dumps import as_list, save

OBJECTS = classic()
JSON = json.dumps(as_list(OBJECTS)).encode()
PACKED = gzip.compress(JSON, mtime=0)
MACHINES = [worker("v1.35.1", "v1.35.1", f"worker-{n}") for n in range(6)]


def status(code, reason):
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "message": "hunter2",
        "reason": reason,
        "code": code,
    }


def page(items, remaining=None, start=None, revision="7"):
    metadata = {"resourceVersion": revision, "remainingItemCount": remaining}
    if start:
        metadata["continue"] = (
            base64.urlsafe_b64encode(json.dumps({"start": start}).encode()).decode().rstrip("=")
        )
    return json.dumps(
        {"apiVersion": items[0]["apiVersion"], "items": items, "kind": "MachineList", "metadata": metadata}
    )


def read_folder(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dump([str(folder)], allow_empty=True)


@pytest.mark.parametrize("name", ["all.json.gz", "ALL.YAML.GZ", "dump.gz", "misnamed.json"])
def test_gzip_is_read_in_a_folder_by_name_and_from_standard_input(tmp_path, monkeypatch, name):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PACKED)))
    reading = read_folder(tmp_path, {name: PACKED, "kubelet.log.1.gz": gzip.compress(b"a: b: c")})
    assert len(reading.records) == len(OBJECTS)
    assert reading == read_dump([str(tmp_path / name)]) == read_dump(["-"])


def test_gzip_is_read_up_to_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_EXPANDED_BYTES", len(JSON))
    assert read_folder(tmp_path, {"a.gz": PACKED}).records
    with pytest.raises(SourceError, match=r"a\.gz: it expands to more than"):
        read_folder(tmp_path, {"a.gz": PACKED + gzip.compress(b" ")})


PARTIAL = {
    "empty.json": ("", "is empty"),
    "empty.zip": ("", "is empty"),
    "empty.json.gz": (gzip.compress(b""), "is empty"),
    "cut.json.gz": (PACKED[:-4], "gzip data is cut short"),
    "damaged.json.gz": (PACKED[:-8] + bytes(8), "gzip data is damaged"),
    "cut.yaml": ("apiVersion: v1\n", "cut short"),
    "more.json.xz": (lzma.compress(JSON), "xz archive"),
    "more.json.bz2": (bz2.compress(JSON), "bzip2 archive"),
    "more.json.zst": (b"\x28\xb5\x2f\xfd\x00", "zstd archive"),
    "403.json": (json.dumps(status(403, "Forbidden")), "403 Forbidden"),
    "410.yaml": (yaml.safe_dump(status(410, "Expired")), "410 Expired"),
    "login.json": ("error: You must be logged in to the server (hunter2)\n", "error message from kubectl"),
    "down.json": ("The connection to the server a:1 was refused\n", "error message from kubectl"),
    "after.yaml": (
        yaml.safe_dump(as_list([])) + "Error from server (Forbidden): no\n",
        "Line 6 has an error",
    ),
    "proxy.json": ("<html>502 Bad Gateway</html>", "plain text"),
    "token.json": (page(MACHINES, start="team/worker-5"), "`continue` token"),
    "count.yaml": (yaml.safe_dump(json.loads(page(MACHINES, 3))), "remainingItemCount"),
}


@pytest.mark.parametrize("name", PARTIAL)
def test_a_sign_of_missing_objects_refuses_the_whole_dump(tmp_path, name):
    content, cause = PARTIAL[name]
    with pytest.raises(SourceError, match=f"{name}.*{cause}") as refusal:
        read_folder(tmp_path, {"all.json": JSON, name: content})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("form", "cause"), [("zip", "zip"), ("tar", "tar"), ("gztar", "tar")])
def test_an_archive_in_a_folder_is_refused(tmp_path, form, cause):
    save(tmp_path / "all.json", OBJECTS)
    shutil.make_archive(tmp_path / "more", form, tmp_path, "all.json")
    with pytest.raises(SourceError, match=f"more.*{cause} archive. Unpack it"):
        read_dump([str(tmp_path)])


@pytest.mark.parametrize("counts", [(4, 2), (None, None)])
def test_a_list_is_whole_with_all_its_pages_in_any_order(tmp_path, counts):
    pages = {
        "c.json": page(MACHINES[:2], counts[0], "team/worker-1"),
        "b.json": page(MACHINES[2:4], counts[1], "team/worker-3"),
        "a.json": page(MACHINES[4:]),
    }
    assert len(read_folder(tmp_path, pages).records) == 6


ELSEWHERE = [each | {"metadata": each["metadata"] | {"namespace": "zoo"}} for each in MACHINES[2:]]


@pytest.mark.parametrize(
    "other",
    [
        page(MACHINES[4:]),
        page(MACHINES[2:], revision="8"),
        page(ELSEWHERE),
        page(MACHINES[:2], 4, "worker-1"),
    ],
    ids=["a later page", "another day's list", "another namespace's list", "a copy"],
)
def test_only_the_next_page_continues_a_list(tmp_path, other):
    with pytest.raises(SourceError, match=r"a\.json holds only part of a list"):
        read_folder(tmp_path, {"a.json": page(MACHINES[:2], 4, "worker-1"), "b.json": other})


@pytest.mark.parametrize(
    "place",
    ["cluster-scoped-resources/all.json", "yamls/cluster/v1/all.yaml", "cluster-resources/namespaces.json"],
)
def test_a_bundle_is_refused_only_for_files_in_places_that_may_hold_objects(tmp_path, place):
    clutter = {"nodes/a.zip": b"PK\x03\x04", "nodes/a/kubelet.gz": PACKED[:9], "etcd/alarms.json": ""}
    assert len(read_folder(tmp_path, {place: JSON} | clutter).records) == len(OBJECTS)
    for name in ("more.zip", "team/cluster.x-k8s.io/machines.yaml"):
        with pytest.raises(SourceError, match=f"{name} is empty"):
            read_folder(tmp_path, {name: ""})
        (tmp_path / name).unlink()
