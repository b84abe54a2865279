import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.access.grants import parse_groups
from dashboard.access.scope import Grant


def test_an_entry_grants_its_namespaces_in_its_sources_and_entries_add_up():
    text = "a:\n- {sources: [eu, 'arn:aws/x'], namespaces: [one]}\n- namespaces: [two]\n- sources: [lab]\n"

    scope = parse_groups("GROUPS", text)["a"]

    assert scope.grants == {Grant("eu", "one"), Grant("arn:aws/x", "one"), Grant(None, "two"), Grant("lab")}


def test_names_that_look_like_numbers_or_booleans_stay_names():
    groups = parse_groups("GROUPS", "007: [{sources: [1.30], namespaces: [no]}]")

    assert groups["007"].grants == {Grant("1.30", "no")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("platform", "must map group names"),
        ("{}", "must map group names"),
        ("*: everything", "needs quotes"),
        ("a: everything\na: [{namespaces: [x]}]", "second time"),
        ("a:", "everything"),
        ("a: all", "everything"),
        ("a: []", "everything"),
        ("a: [{}]", "must name sources or namespaces"),
        ("a: [{sources: [eu], namespace: [x]}]", "unknown field `namespace`"),
        ("a: [{sources: [eu], namespaces: []}]", "namespaces"),
        ("a: [{sources: [eu], namespaces: }]", "namespaces"),
        ("a: [{namespaces: ['']}]", "one namespace"),
        ("a: [{namespaces: [team-*]}]", "one namespace"),
        ("a: [{sources: ['*']}]", "leave its key out"),
        ("cn=a,ou=b: everything", "commas"),
    ],
)
def test_a_slip_stops_start_up_and_never_widens_access(text, cause):
    with pytest.raises(ImproperlyConfigured, match=f"^GROUPS.*{cause}"):
        parse_groups("GROUPS", text)
