import pytest

from collector.sources.yaml_text import MAX_DEPTH, YamlError, load


@pytest.mark.parametrize(
    "text", ["1.30", "no", "True", "0755", "12:30", "=", "2026-02-31", "2026-01-01T00:00:00Z", ".nan"]
)
def test_a_scalar_stays_the_text_that_it_looks_like(text):
    assert load(f"key: {text}") == {"key": text}


def test_only_an_unquoted_null_is_none():
    assert load("[null, ~, 'null', '', !!str null, {a: }]") == [None, None, "null", "", "null", {"a": None}]


def test_a_tag_builds_nothing():
    assert load("!!python/tuple [a, !!int 1]") == ["a", "1"]


def test_anchors_and_merges_work_with_the_nearest_entry_winning():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"
    assert load(text)["c"] == {"x": "3", "y": "1", "z": "2"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bytes_are_read_by_their_byte_order_mark(encoding):
    assert load("name: Zoë\r\n".encode(encoding)) == {"name": "Zoë"}


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n---\n"])
def test_a_file_without_a_value_is_none(text):
    assert load(text) is None


def test_nesting_is_read_up_to_the_limit():
    assert str(load("[" * MAX_DEPTH + "]" * MAX_DEPTH)).count("[") == MAX_DEPTH


def chain(links, form="[*l{}]"):
    return "\n".join(["l0: &l0 [hunter2]", *(f"l{n}: &l{n} {form.format(n - 1)}" for n in range(1, links))])


def test_aliases_are_read_up_to_the_nesting_limit():
    assert str(load(chain(MAX_DEPTH - 1))[f"l{MAX_DEPTH - 2}"]).count("[") == MAX_DEPTH - 1


def test_an_anchor_is_not_charged_with_the_depth_of_its_neighbours():
    deep = "[" * 150 + "{}" + "]" * 150
    assert "x" in str(load(f"a: {deep.format('')}\nb: &b [x]\nc: {deep.format('*b')}")["c"])


LONG = "x" * 100_000


def bomb():
    levels = (f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30))
    return "\n".join(["l0: &l0 [hunter2]", *levels])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: hunter2\nb: 1\na: 2", "a key is given a second time at line 3"),
        ("a: hunter2\n---\nb: 2", "more than one document"),
        ("a: 'hunter2", "not valid YAML at line"),
        ("a:\n\tb: hunter2", "line 2 .found a tab"),
        ("a: *hunter2", "no complete anchor before it at line 1"),
        ("a: &hunter2 [*hunter2]", "no complete anchor"),
        ("? [hunter2]\n: 1", "a key is not text"),
        ("<<: hunter2", "not a mapping"),
        (b"a: hunter2\xff", "not plain text"),
        ("a: hunter2\x00", "not plain text"),
        pytest.param(
            "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "more than 200 levels", id="just too deep"
        ),
        pytest.param("[" * 40_000, "more than 200 levels", id="far too deep"),
        pytest.param(bomb(), "aliases stand for more than 1,000,000 values", id="alias bomb"),
        pytest.param(chain(MAX_DEPTH), "more than 200 levels deep at line 200", id="alias chain"),
        pytest.param(chain(1000, "{{<<: {{a: *l{}}}}}"), "more than 200 levels", id="merge chain"),
        pytest.param(f"a: &a {LONG}\nb: [{'*a,' * 400}]", "32,000,000 characters", id="long scalar"),
        pytest.param(
            f"a: &a {{? {LONG} : 1}}\nb: [{'{<<: *a},' * 400}]", "32,000,000 characters", id="long key"
        ),
        ("a: &a {<<: *a}", "no complete anchor"),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_nothing(text, cause):
    with pytest.raises(YamlError, match=cause) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)
