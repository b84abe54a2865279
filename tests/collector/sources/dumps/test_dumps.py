import gzip
import io
import json
import tracemalloc
from unittest import mock

import msgspec
import pytest
import yaml

from collector.objects.parse import reading_of
from collector.objects.reading import SourceError
from collector.sources.dumps import NothingRelevant, files, read_dump
from collector.sources.dumps.formats import values_in
from collector.sources.dumps.window import Window
from collector.sources.yaml_text import MAX_DEPTH
from tests.support.builders import classic, resource, worker
from tests.support.dumps import as_list, save

OBJECTS = classic()
JSON = json.dumps(as_list(OBJECTS), indent=4) + "\n"
YAML = yaml.safe_dump(as_list(OBJECTS))
SECRET = resource("v1", "Secret", "shop-kubeconfig") | {"data": {"value": "hunter2"}}


def by_key(reading):
    return {record.key: record for record in reading.records}


WHOLE = by_key(reading_of(OBJECTS))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "dump.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dump([str(path)], **options)

    return read


def typed_lists():
    for obj in OBJECTS:
        item = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
        yield {"apiVersion": obj["apiVersion"], "items": [item], "kind": f"{obj['kind']}List"}


HALVES = as_list(OBJECTS[:2]), as_list(OBJECTS[2:])
FORMS = {
    "a JSON List": JSON,
    "a YAML List": YAML,
    "documents": "# saved on Monday\n---\n" + yaml.safe_dump_all([*OBJECTS, None]),
    "flow YAML": yaml.safe_dump(as_list(OBJECTS), default_flow_style=True),
    "typed lists in YAML": yaml.safe_dump_all(typed_lists()),
    "typed lists in JSON": "".join(map(json.dumps, typed_lists())),
    "Lists in a List": json.dumps(as_list(list(HALVES))),
    "YAML Lists appended with >>": "".join(map(yaml.safe_dump, HALVES)),
    "YAML objects appended with >>": "".join(map(yaml.safe_dump, OBJECTS)),
    "an empty List appended with >>": YAML + yaml.safe_dump(as_list([])),
    "JSON Lists appended with >>": "\n".join(map(json.dumps, HALVES)),
    "JSON between --- lines": "\n---\n".join(map(json.dumps, OBJECTS)),
    "JSON files joined with their byte-order marks": "".join("\ufeff" + json.dumps(half) for half in HALVES),
    "an array from jq": json.dumps(OBJECTS),
    "an array from yq": yaml.safe_dump(OBJECTS),
    "items alone": json.dumps({"items": OBJECTS}),
    "everything twice": JSON + JSON,
    "with unrelated kinds": json.dumps([SECRET, resource("apps/v1", "Deployment", "web"), *OBJECTS]),
    "with whole numbers as 1.0": JSON.replace('"replicas": 1', '"replicas": 1.0'),
    "with nothing quoted": YAML.replace("'True'", "True").replace("'2026", "2026").replace("Z'", "Z"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_dump_gives_the_same_objects(read, form):
    reading = read(FORMS[form])
    assert (by_key(reading), reading.notes) == (WHOLE, [])


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_what_windows_saves_gives_the_same_objects(read, text, encoding):
    assert by_key(read(text.replace("\n", "\r\n").encode(encoding))) == WHOLE


@pytest.mark.parametrize("text", [JSON.replace('"v1.35.1"', "1.30"), YAML.replace("v1.35.1", "1.30")])
def test_an_unquoted_version_keeps_its_zero(read, text):
    assert {record.version for record in read(text).records if record.kind != "Cluster"} == {"1.30"}


def test_standard_input_is_read_beside_files(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(HALVES[0]).encode("utf-16"))))
    assert by_key(read_dump(["-", save(tmp_path / "rest.json", OBJECTS[2:]), "-"])) == WHOLE


def test_a_folder_is_searched_for_json_and_yaml_and_other_files_are_passed_over(tmp_path):
    deep = tmp_path / "namespaces (copy)" / "team"
    deep.mkdir(parents=True)
    # `clusterctl move --to-directory` writes JSON into files that it calls .yaml.
    for obj, suffix in zip(OBJECTS, (".yaml", ".yml", ".json", ".YAML", ".jsonl", ".yaml"), strict=True):
        (deep / f"{obj['kind']}_{obj['metadata']['name']}{suffix}").write_text(json.dumps(obj))
    (deep / "current.log").write_bytes(b"\xff{[")
    (deep / "._Cluster_shop.yaml").write_bytes(b"\x00\x05\x16\x07\xff")
    (deep / "values.yaml").write_text("replicas: 3\nitems: [a, b]\n")
    (deep / "count.json").write_text("42")
    (deep / "loop").symlink_to(tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "broken.json").write_text('{"')
    reading = read_dump([str(tmp_path)])
    assert (by_key(reading), reading.notes) == (WHOLE, [])


def test_one_broken_file_in_a_folder_is_named_and_nothing_is_given(tmp_path):
    save(tmp_path / "a.json", OBJECTS)
    (tmp_path / "b.json").write_text(JSON[:500])
    with pytest.raises(SourceError, match=r"b\.json: it is cut short at line \d+"):
        read_dump([str(tmp_path)])


def must_gather(top, place, content):
    """With one more file, in that place."""
    (top / "image/cluster-scoped-resources").mkdir(parents=True)
    save(top / "image/cluster-scoped-resources/all.json", OBJECTS)
    file = top / "image" / place
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


@pytest.mark.parametrize(
    ("place", "content"),
    [("etcd_info/member_list.json", b'{"members": ['), ("namespaces/shop/core/configmaps.yaml", b"a: \xff")],
)
def test_a_broken_file_that_a_must_gather_shows_to_be_unrelated_is_passed_over(tmp_path, place, content):
    file = must_gather(tmp_path / "nodes", place, content)
    reading = read_dump([str(tmp_path)])
    assert by_key(reading) == WHOLE
    assert reading.notes == [f"Passed over as unrelated, and not valid JSON or YAML: {file}."]
    with pytest.raises(SourceError, match=file.name):
        read_dump([str(tmp_path), str(file)])


@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("cluster-scoped-resources/core/nodes/a.yaml", b"a: ["),
        ("namespaces/shop/machine.openshift.io/machines/a.yaml", b"\xff"),
        ("namespaces/shop/cluster.x-k8s.io/machines.yaml", b"a: ["),
        ("added-by-hand.json", JSON[:500].encode()),
    ],
)
def test_a_broken_file_that_could_hold_a_cluster_fails_a_must_gather(tmp_path, place, content):
    file = must_gather(tmp_path, place, content)
    with pytest.raises(SourceError, match=file.name):
        read_dump([str(tmp_path)])


def test_an_item_that_is_no_object_gets_a_warning(read):
    reading = read(json.dumps(as_list([None, *OBJECTS, "text"])))
    assert by_key(reading) == WHOLE
    (note,) = reading.notes
    assert "dump.txt could not be read: it is not a mapping" in note


def test_a_mistyped_namespace_gets_a_warning(read):
    (note,) = read(JSON.replace('"team"', '"Team "', 1)).notes
    assert note.endswith("parted from their cluster: 'Team '.")


def test_a_secret_is_not_kept(read):
    assert b"hunter2" not in msgspec.json.encode(read(json.dumps([SECRET, *OBJECTS])))


def nested(levels):
    return json.dumps(OBJECTS[0])[:-1] + ', "deep": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def test_json_is_read_up_to_the_nesting_limit(read):
    assert [record.name for record in read(nested(MAX_DEPTH)).records] == ["shop"]


BOMB = "\n".join(["l0: &l0 [x]", *(f"l{n}: &l{n} [*l{n - 1}, *l{n - 1}]" for n in range(1, 60))])
REFUSALS = {
    "JSON that stops half-way": (JSON[: len(JSON) // 2], "cut short at line"),
    "JSON that stops after an item": (JSON[: JSON.index("\n    ],")], "cut short at line"),
    "YAML that stops half-way": (YAML[: YAML.index("- apiVersion", 500)], "seems cut short"),
    "a lost comma": (JSON.replace('"v1",', '"v1"', 1), "not valid JSON at line 3, column 5"),
    "text after the JSON": (JSON + "hunter2", "not valid JSON at line"),
    "a key twice": ("kind: Secret\ndata: hunter2\ndata: x\n", "second time at line 3"),
    "an open quote": ("kind: Secret\ndata: 'hunter2\n", "not valid YAML at line"),
    "a code fence": (f"```yaml\n{YAML}```\n", "Line 1 has a Markdown code fence"),
    "a comment in JSON": (f"// Monday\n{JSON}", "Line 1 has a // comment"),
    "the command line": (f"$ kubectl get machines -o yaml\n{YAML}", "Line 1 has a shell prompt"),
    "kubectl's stderr": (f"Warning: v1beta1 is deprecated\n{JSON}", "Line 1 has a message from kubectl"),
    "a no-break space": (YAML.replace(": ", ":\xa0", 1), "Line 1 has a no-break space"),
    "colours": (f"\x1b[32m{YAML}", "Line 1 has terminal colour codes"),
    "a table": ("NAME   PHASE     VERSION\nshop   Running   v1.35.1\n", "plain text in place of"),
    "Latin-1": (YAML.replace("shop", "café").encode("latin-1"), "is not UTF-8 text"),
    "JSON just too deep": (nested(MAX_DEPTH + 1), "more than 200 levels"),
    "JSON far too deep": ('{"a":' * 100_000, "more than 200 levels"),
    "YAML far too deep": ("[" * 100_000, "more than 200 levels"),
    "an endless number": ('{"a": ' + "9" * 10_000 + "}", "thousands of digits"),
    "an alias bomb": (BOMB, "aliases stand for more than"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_file_that_cannot_be_parsed_is_named_with_the_cause_and_is_not_quoted(read, case):
    content, cause = REFUSALS[case]
    with pytest.raises(SourceError, match=rf"^Cannot read .*dump\.txt: .*{cause}") as refusal:
        read(content, allow_empty=True)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("name", ["absent.json", "", "x" * 5000])
def test_a_path_that_cannot_be_opened_is_named(name):
    with pytest.raises(SourceError, match=f"^Cannot read {name}: .* Check the path"):
        read_dump([name])


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(SourceError, match=r"huge\.json: it is larger than 4 GiB"):
        read_dump([str(tmp_path)])


def test_a_pipe_is_refused_as_soon_as_it_passes_the_size_limit(monkeypatch):
    pipe = io.BytesIO(b" " * 8 * 1024**2)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pipe))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1024**2)
    with pytest.raises(SourceError, match="standard input: it is larger than"):
        read_dump(["-"])
    assert pipe.tell() == 2 * 1024**2


IRRELEVANT = [
    json.dumps(as_list([])),
    json.dumps(SECRET),
    json.dumps(resource("v1", "Node", "not-openshift")),
    json.dumps(resource("postgresql.cnpg.io/v1", "Cluster", "database", {"instances": 3})),
    json.dumps(resource("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "cluster-api")),
    "No resources found\n",
]


@pytest.mark.parametrize("text", IRRELEVANT)
def test_input_with_nothing_relevant_is_refused_unless_that_is_allowed(read, text):
    with pytest.raises(NothingRelevant, match=r"dump\.txt: no Cluster API or OpenShift objects"):
        read(text)
    assert {record.kind for record in read(text, allow_empty=True).records} <= {"Provider"}


@pytest.mark.parametrize("content", [b"", b"\r\n", "".encode("utf-16")])
def test_the_empty_file_of_a_failed_command_never_means_that_everything_is_gone(read, content):
    with pytest.raises(SourceError, match=r"dump\.txt is empty"):
        read(content, allow_empty=True)


@pytest.mark.parametrize(
    ("write", "wrap", "copies_of_text"),
    [(json.dumps, as_list, 0), (json.dumps, list, 0), (yaml.safe_dump, as_list, 2)],
)
def test_a_long_list_is_never_held_whole(write, copies_of_text, wrap):
    def peak(machines):
        text = write(wrap([worker("v1.35.1", "v1.35.1", f"worker-{n}") for n in range(machines)]))
        chunks = [text[start : start + 2000] for start in range(0, len(text), 2000)]
        tracemalloc.start()
        try:
            assert sum(1 for _ in values_in(Window(chunks))) >= machines
            return tracemalloc.get_traced_memory()[1] - copies_of_text * len(text)
        finally:
            tracemalloc.stop()

    with mock.patch("collector.sources.dumps.window.HEAD", 0):
        assert peak(300) < 2 * abs(peak(10)) + 20_000


# The first chunk has to show the encoding.
CHUNKS = [4, 7, 100]
RANCHER = json.dumps(
    as_list([OBJECTS[0] | {"spec": {"controlPlaneRef": {"kind": "A", "name": "a", "namespace": "null"}}}])
    | {"metadata": {"continue": "null"}}
)
ODD_VALUES = json.dumps(
    [{"a": n, "b": float("-inf"), "c": "é😀\ud800", "d": 1.5e-30} for n in range(1000, 1030)]
)


@pytest.mark.parametrize("chunk", CHUNKS)
@pytest.mark.parametrize(
    "content",
    [
        *(pytest.param(text, id=name) for name, text in FORMS.items()),
        *(pytest.param(text, id=name) for name, (text, _) in REFUSALS.items()),
        pytest.param(JSON.replace("shop", "😀").encode("utf-16"), id="UTF-16"),
        pytest.param(gzip.compress(JSON.encode(), mtime=0), id="gzip"),
        pytest.param(JSON.replace("\n", "") + "error: x", id="a long line"),
        pytest.param(JSON + "{]\n" + JSON + "Error from server (Forbidden)\n", id="a late error"),
        pytest.param(("{]" + JSON).encode() + b"\xff", id="a late bad byte"),
        pytest.param(ODD_VALUES + JSON, id="odd values"),
        pytest.param(RANCHER, id="Rancher"),
    ],
)
def test_where_a_chunk_ends_changes_neither_the_objects_nor_the_message(read, monkeypatch, content, chunk):
    def outcome():
        try:
            return read(content)
        except SourceError as error:
            return str(error)

    in_one_chunk = outcome()
    monkeypatch.setattr(files, "_CHUNK", chunk)
    assert outcome() == in_one_chunk


def test_a_place_is_counted_from_the_start_of_the_file(read):
    lines = 2 * 1024**2
    with pytest.raises(SourceError, match=f"at line {lines + 1}, column {lines + 3} "):
        read('{"a":' + "\n" * lines + " " * lines + "1 2}")
    with pytest.raises(SourceError, match=f"byte {lines + 1} is not UTF-8"):
        read(b" " * lines + b"\xff")
