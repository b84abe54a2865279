import pytest

from collector.rules.selectors import Requirement, parse_selector


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  ", []),
        ("env=prod", [("env", ("prod",), False)]),
        ("env == prod", [("env", ("prod",), False)]),
        ("env=", [("env", ("",), False)]),
        ("example.com/tier!=a_b.c", [("example.com/tier", ("a_b.c",), True)]),
        ("env in (a, b),!old", [("env", ("a", "b"), False), ("old", None, True)]),
        ("in notin(a) , team", [("in", ("a",), True), ("team", None, False)]),
    ],
)
def test_selectors_read_as_kubectl_reads_them(text, expected):
    assert parse_selector(text).requirements == tuple(Requirement(*each) for each in expected)


@pytest.mark.parametrize(
    "text",
    ["=prod", "env=a=b", "env in a", "env in (a", "env in (a b)", "!env=a", "env:prod", "env='a'", "a b"],
)
def test_a_wrong_selector_is_quoted_in_its_error(text):
    with pytest.raises(ValueError, match="is not a label requirement") as error:
        parse_selector(f"team=a,{text}")
    assert f"“{text}”" in str(error.value)


def test_a_trailing_comma_is_not_taken_for_everything():
    with pytest.raises(ValueError, match="An empty part"):
        parse_selector("env=prod,")


def test_a_selector_past_the_limit_is_refused():
    assert parse_selector(f"n in ({','.join(map(str, range(100)))})")
    with pytest.raises(ValueError, match="at most 100 values"):
        parse_selector(f"n in ({','.join(map(str, range(101)))})")
