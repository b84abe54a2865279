"""What polls cost a real API server and capiscope itself, beside kubectl and a paged list."""

from statistics import median
from urllib.parse import urlencode

from tests.benchmarks.figures import Figure, against_a_tenth, require, say, scaled
from tests.benchmarks.installation import cost_of, installation
from tests.benchmarks.management import CLUSTERS, ManagementCluster
from tests.support.needs import program

PAGE = 500
LATER_POLLS = 3


def run(options):
    with ManagementCluster(scaled(CLUSTERS, options.scale / 10)) as server, installation() as product:
        _, tenth = _poll(server, product, server.kubeconfig(product.folder / "kubeconfig"))
        require(product.call("snapshots") == server.clusters, "the poll of a tenth did not store them all")
    with ManagementCluster(scaled(CLUSTERS, options.scale)) as server, installation() as product:
        kubeconfig = server.kubeconfig(product.folder / "kubeconfig")
        say("Reading them with a paged list")
        list_cpu, (objects, size) = server.cpu_during(lambda: _list_in_pages(server))
        fleet = f"{server.clusters:,} {server.origin} clusters, {objects:,} objects, {size / 1e6:.0f} MB"
        yield Figure("Fleet on the API server", fleet)
        yield Figure("Pages of 500", f"{list_cpu:.1f} s of API server CPU")

        say("Reading them with kubectl and a first poll, in turn")
        yield from _first_poll(server, product, kubeconfig, tenth)
        yield from _later_polls(server, product, kubeconfig, list_cpu)
        yield from _idle_poll(server, product, kubeconfig)


def _list_in_pages(server):
    """The number of objects and of bytes."""
    objects = size = 0
    for kind, version in server.kinds.items():
        query = {"limit": PAGE}
        while query.get("continue") != "":
            response = server.request("GET", f"/apis/{kind.group}/{version}/{kind.plural}?{urlencode(query)}")
            page = response.json()
            objects, size = objects + len(page["items"]), size + len(response.data)
            query["continue"] = page["metadata"].get("continue", "")
    return objects, size


def _describe(cost, server_cpu):
    own = f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU), {cost.megabytes:,.0f} MB"
    return f"{own}, {server_cpu:.1f} s of API server CPU"


def _poll(server, product, kubeconfig):
    return server.cpu_during(lambda: product.command("poll", "--kubeconfig", kubeconfig))


def _kubectl(server, product, kubeconfig):
    get = ["get", ",".join(kind.resource for kind in server.kinds), "-A", "-o", "json"]
    options = ["--kubeconfig", kubeconfig, "--cache-dir", product.folder / "kubectl"]
    return server.cpu_during(lambda: cost_of([program("kubectl"), *get, *options]))


def _median_run(runs):
    """With the highest memory of any."""
    server_cpu, cost = sorted(runs, key=lambda run: run[1].seconds)[len(runs) // 2]
    return cost._replace(megabytes=max(each.megabytes for _, each in runs)), server_cpu


def _first_poll(server, product, kubeconfig, tenth):
    """In turn with kubectl, so that a machine that changes its speed does so for both."""
    with installation() as second, installation() as third:
        pairs = [
            (_kubectl(server, each, kubeconfig), _poll(server, each, kubeconfig))
            for each in (product, second, third)
        ]
    require(product.call("snapshots") == server.clusters, "the first poll did not store every cluster")
    for (_, kubectl), (_, cost) in pairs:
        say(f"  {kubectl.seconds:.1f} s and {cost.seconds:.1f} s")
    (kubectl, kubectl_cpu), (cost, cpu) = map(_median_run, zip(*pairs, strict=True))
    share = cost.seconds / kubectl.seconds
    yield Figure("`kubectl get -A -o json`", _describe(kubectl, kubectl_cpu))
    yield Figure("First `capiscope poll`, stored", _describe(cost, cpu))
    yield Figure("First poll: share of kubectl's time", f"{share:.1%}", "20%", share <= 0.2)
    yield Figure("First poll: peak memory", f"{cost.megabytes:.0f} MB", "300 MB", cost.megabytes <= 300)
    yield against_a_tenth("First poll: CPU", tenth.cpu_seconds, cost.cpu_seconds, "s")
    yield against_a_tenth("First poll: memory", tenth.megabytes, cost.megabytes, "MB")


def _later_polls(server, product, kubeconfig, list_cpu):
    changed, before, polls = scaled(server.clusters, 0.01), product.call("snapshots"), []
    for round_ in range(LATER_POLLS):
        server.change_kubelets(changed, f"v1.34.{round_ + 20}")
        polls.append(_poll(server, product, kubeconfig))
    written = product.call("snapshots") - before
    require(written == changed * LATER_POLLS, f"the later polls wrote {written} snapshots")
    cpu, seconds = median(cpu for cpu, _ in polls), median(cost.seconds for _, cost in polls)
    work, share = f"Later poll, {changed} clusters changed", cpu / list_cpu
    yield Figure(f"{work}: API server CPU against pages", f"{share:.1%} ({cpu:.2f} s)", "2%", share <= 0.02)
    yield Figure(f"{work}: time, start-up included", f"{seconds:.1f} s", "3 s", seconds <= 3)


def _idle_poll(server, product, kubeconfig):
    server.change_kubelets(1, "v1.34.19")
    control = product.call("work_of_poll")
    require(control == (1, 1), f"one changed cluster gave {control} snapshots and assessments")
    snapshots, assessed = product.call("work_of_poll")
    measured = f"{snapshots} snapshots, {assessed} clusters reassessed"
    yield Figure("Poll with nothing changed", measured, "none", snapshots == assessed == 0)
