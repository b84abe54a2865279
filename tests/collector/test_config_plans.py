from datetime import date, timedelta

import msgspec
import pytest

from collector.config import ConfigError, FleetSettings, load


def plans_in(tmp_path, text):
    (tmp_path / "c.yaml").write_text(f"plans: [{text}]")
    return load(tmp_path / "c.yaml").fleet.plans


def test_a_plan_is_read_and_survives_storage(tmp_path):
    plans = plans_in(
        tmp_path,
        "{name: a, version: [v1.31.2, 1.30], createdAfter: 2026-01-01, acceptUnconfirmed: yes,"
        " due: 2027-03-31, soakTolerance: 5m, sources: eu,"
        " rings: [{name: dev, selector: env=dev, soak: 2d, namespaces: [x]}]},"
        "{name: b, toClass: new}",
    )
    first, second = plans
    assert (first.goal.version, first.goal.accept_unconfirmed) == (("v1.30", "v1.31.2"), True)
    assert (first.due, first.soak_tolerance, first.sources) == (
        date(2027, 3, 31),
        timedelta(minutes=5),
        ("eu",),
    )
    assert [(r.name, r.selector, r.soak.days, r.namespaces) for r in first.rings] == [
        ("dev", "env=dev", 2, ("x",))
    ]
    assert [ring.name for ring in second.rings] == ["all"]
    stored = msgspec.json.decode(msgspec.json.encode(FleetSettings(plans=plans)))
    assert msgspec.convert(stored, FleetSettings).plans == plans


def test_only_the_goal_changes_the_digest(tmp_path):
    one, same, other = plans_in(
        tmp_path,
        "{name: a, osImage: [x, y]}, {name: b, osImage: [y, x], due: 2027-01-01}, {name: c, osImage: x}",
    )
    assert one.goal_digest == same.goal_digest != other.goal_digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{name: a}", "plans[0] has no goal"),
        ("{name: a, acceptUnconfirmed: true}", "plans[0] has no goal"),
        ("{version: v1.37}", "plans[0].name is missing"),
        ("{name: a/b, version: v1.37}", "plans[0].name must be"),
        ("{name: a, version: latest}", "plans[0].version is not valid"),
        ("{name: a, toClass: [x, y]}", "plans[0].toClass is not valid"),
        ("{name: a, verison: v1.37}", "plans[0] has the unknown key 'verison'. Write version"),
        ("{name: a, version: v1.37, due: 2027-02-30}", "plans[0].due must be a date"),
        (
            "{name: a, version: v1.37}, {name: a, version: v1.38}",
            "plans[1].name is 'a', as is that of plans[0]",
        ),
        ("{name: a, version: v1.37, rings: [{name: r}, {name: r}]}", "plans[0].rings[1].name is 'r'"),
        ("{name: a, version: v1.37, rings: [{name: r, selector: a b}]}", "plans[0].rings[0].selector is not"),
        (
            "{name: a, version: v1.37, rings: [{name: r, soak: 2}]}",
            "plans[0].rings[0].soak must be a duration",
        ),
    ],
)
def test_a_mistake_names_its_place(tmp_path, text, message):
    with pytest.raises(ConfigError) as raised:
        plans_in(tmp_path, text)
    assert message in str(raised.value)


@pytest.mark.parametrize("selector", ["!sandbox", "!example.com/sandbox"])
def test_a_selector_that_looks_like_a_yaml_tag_is_kept(tmp_path, selector):
    (tmp_path / "c.yaml").write_text(f"plans:\n- name: a\n  version: v1.37\n  selector: {selector}\n")
    assert load(tmp_path / "c.yaml").fleet.plans[0].selector == selector
