import pytest

from tests.support.live import PolledSource, cluster, rules

pytestmark = pytest.mark.django_db(transaction=True)

HOMES = {"shop": "team-a", "blog": "team-b", "wiki": "team-c"}


def test_the_first_poll_after_a_change_of_namespaces_finds_what_a_new_source_would(server, kubeconfig):
    server.put([*cluster("blog", "team-b"), *cluster("wiki", "team-c")])
    source = PolledSource(server.kubeconfig(kubeconfig))
    steps = [("team-a",), ("team-a", "team-b"), (), ("team-b",), ("team-b", "team-c"), ()]
    for number, namespaces in enumerate(steps):
        source.set(namespaces=namespaces)
        new = PolledSource(kubeconfig, f"new-{number}", namespaces=namespaces)
        new.poll()
        for _ in range(2):
            assert source.poll().state == "Ok"
            assert set(source.clusters) == {n for n, home in HOMES.items() if home in (namespaces or [home])}
            assert source.records == new.records
        assert tuple(source.row.scope["namespaces"]) == namespaces


def test_widening_beyond_the_rights_drops_no_cluster(server, kubeconfig):
    server.put(cluster("blog", "team-b"))
    for namespace in ("team-a", "team-b"):
        server.grant(rules(definitions=False), namespace)
    server.kubeconfig(kubeconfig, "limited", namespace="team-a")
    source = PolledSource(kubeconfig, namespaces=("team-a", "team-b"))
    source.poll()
    source.set(namespaces=())
    assert (source.poll().state, sorted(source.clusters)) == ("Failed", ["blog", "shop"])
