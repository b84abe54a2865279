"""Seeded clusters for property tests."""

from tests.support.builders import NEW, NEWER, OLD, edit, group, host, machine, shop

LADDER = ["v1.32.8", OLD, "v1.34.0", NEW, NEWER]


def random_cluster(chance):
    """Mostly at one version, with a few faults of any kind, so that many are a single fault from done."""
    base = chance.choice(LADDER)

    def version():
        return base if chance.random() < 0.93 else chance.choice(LADDER)

    def hosts(least):
        found = []
        for _ in range(chance.randint(least, 3)):
            declared = version() if chance.random() < 0.95 else None
            kubelet = version() + chance.choice(["", "", "+k3s1", "-eks-1a2b3c4"])
            kubelet = kubelet if chance.random() < 0.96 else chance.choice([None, "garbage"])
            options = {"deleted": 0} if chance.random() < 0.1 else {}
            found.append(host(declared, kubelet, joined=chance.random() < 0.9, **options))
        return found

    objects = shop(
        version(),
        hosts(1),
        hosts(0),
        cp_spec=version(),
        workers_spec=version(),
        topology=chance.random() < 0.5,
    )
    for kind in ("MachinePool", "MachineSet", "MachineDeployment"):
        if chance.random() < 0.3:
            objects += group(kind.lower(), version(), hosts(0), kind=kind)
    if chance.random() < 0.3:
        objects.append(machine("lone", hosts(1)[0]))
    return edit(objects, "shop", spec={"paused": chance.random() < 0.1})
