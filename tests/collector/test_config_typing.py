"""Valid YAML that would quietly mean something other than what was typed."""

import pytest

from collector.config import ConfigError, load

PLAN = "plans:\n- name: a\n  version: v1.37\n"
ROUTE = "notifications:\n- name: a\n  urlEnv: URL\n"
LINK = "links:\n- name: {}\n  url: https://argo.example/{}\n"
SLIPS = [
    (PLAN + "  sources: eu, us", r"plans\[0\]\.sources has 'eu, us', which is read as one name"),
    (PLAN + "  sources:\n    -eu\n    -us", "'-eu -us', which is read as one name"),
    (PLAN + "  rings:\n  - {name: r, sources: eu us}", r"plans\[0\]\.rings\[0\]\.sources has 'eu us'"),
    (ROUTE + "  sources: eu;us", r"notifications\[0\]\.sources has 'eu;us'"),
    (ROUTE + "  sources: “eu”", "no source in this file has that name"),
    (PLAN + "  osImage: “Ubuntu 24.04”", "osImage is in curly quotes"),
    (PLAN + "  osImage: Ubuntu\xa024.04", r"osImage has the invisible character U\+00A0"),
    (LINK.format("Argo\xa0CD", "{name}"), r"name has the invisible character U\+00A0"),
    (LINK.format("Argo", "${name}"), r"has a \$ before a placeholder"),
    ("releaseFeed: endoflife.date/api/v1", "no such folder"),
    ("releaseFeed: off", "no such folder"),
]


@pytest.fixture
def fleet(tmp_path):
    def fleet(text):
        (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
        return load(tmp_path / "config.yaml").fleet

    return fleet


@pytest.mark.parametrize(("text", "cause"), SLIPS)
def test_a_slip_is_refused_with_its_cause(fleet, text, cause):
    with pytest.raises(ConfigError, match=cause):
        fleet(text)


def test_a_listed_source_may_have_any_name_and_a_usual_name_need_not_be_listed(fleet):
    names = "Plant 7, north", "admin@prod", "arn:aws:eks:eu-west-1:1:cluster/a"
    listed = f"sources:\n- {{name: '{names[0]}', ingested: true}}\n"
    assert fleet(f"{listed}{PLAN}  sources: {list(names)}").plans[0].sources == names
