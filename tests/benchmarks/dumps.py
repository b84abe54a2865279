"""What `report` and `ingest` cost for a large JSON dump, at full size and at a tenth."""

import json
import re
import textwrap
from datetime import date, timedelta

from tests.benchmarks.figures import Figure, against_a_tenth, say, scaled
from tests.benchmarks.installation import installation
from tests.benchmarks.management import model_cluster

MACHINES = 100_000
# Each command's arguments, and the Machines in each of its clusters.
WORK = {"report": ((), 50), "ingest": (("--source", "site"), 8)}
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?=T)")
_UID_START = re.compile(r"\b[0-9a-f]{8}(?=-[0-9a-f]{4}-)")


def run(options):
    machines = scaled(MACHINES, options.scale)
    for command, (_, per_cluster) in WORK.items():
        tenth, _ = _measure(command, scaled(machines, 0.1))
        full, file_megabytes = _measure(command, machines)
        work = f"`{command}` of {machines:,} Machines in clusters of {per_cluster}"
        yield Figure(
            f"{work}: {file_megabytes:,.0f} MB of JSON",
            f"{full.megabytes:,.0f} MB, {full.cpu_seconds:.1f} s of CPU",
            "Half the file",
            full.megabytes < file_megabytes / 2,
        )
        yield against_a_tenth(f"{work}: CPU", tenth.cpu_seconds, full.cpu_seconds, "s")
        yield against_a_tenth(f"{work}: memory", tenth.megabytes, full.megabytes, "MB")


def _measure(command, machines):
    arguments, per_cluster = WORK[command]
    say(f"Running {command} on a dump of {machines:,} Machines")
    with installation() as product:
        dump = product.folder / "dump.json"
        write_dump(dump, scaled(machines, 1 / per_cluster), per_cluster)
        return product.command(command, dump, *arguments), dump.stat().st_size / 1e6


def write_dump(path, clusters, per_cluster):
    """In kubectl's layout, kind by kind. Every cluster and Machine has its own name, UID and times."""
    _, objects = model_cluster()
    name = next(obj["metadata"]["name"] for obj in objects if obj["kind"] == "Cluster")
    shared = [obj for obj in objects if name not in obj["metadata"]["name"]]
    machines = [obj for obj in objects if obj["kind"] == "Machine"]
    owned = [obj for obj in objects if obj not in shared and obj not in machines]
    workers = [obj for obj in machines if "cluster.x-k8s.io/control-plane" not in obj["metadata"]["labels"]]
    templates = [_template(obj) for obj in owned + machines[:per_cluster]]
    for number in range(len(machines), per_cluster):
        worker = workers[number % len(workers)]
        own_name = worker["metadata"]["name"]
        templates.append(_template(worker).replace(own_name, f"{own_name}-{number}"))
    with path.open("w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [')
        separator = "\n"
        for text in _copies(shared, templates, name, clusters):
            file.write(separator + text)
            separator = ",\n"
        file.write('\n    ],\n    "kind": "List",\n    "metadata": {"resourceVersion": ""}\n}\n')


def _copies(shared, templates, name, clusters):
    yield from map(_printed, shared)
    for place, template in enumerate(templates):
        for number in range(clusters):
            day = date(2026, 1, 1) - timedelta(days=(number + place) % 5000)
            text = template.replace(name, f"{name}-{number}").replace("<uid>", f"{number:08x}")
            yield text.replace("<day>", day.isoformat())


def _template(obj):
    return _UID_START.sub("<uid>", _DAY.sub("<day>", _printed(obj)))


def _printed(obj):
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    return textwrap.indent(json.dumps(obj | {"metadata": metadata}, indent=4), " " * 8)
