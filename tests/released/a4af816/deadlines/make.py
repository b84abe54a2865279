"""Makes this folder's database and answers. It runs only on release a4af816: see ../../README.md."""

import gzip
import json
import os
import sqlite3
import tempfile
from datetime import date, timedelta
from pathlib import Path

import django

DATA = Path(tempfile.mkdtemp())
os.environ |= {"CAPISCOPE_DATA_DIR": str(DATA), "DJANGO_SETTINGS_MODULE": "dashboard.settings"}
django.setup()

from django.core.management import call_command  # noqa: E402
from django.test import Client  # noqa: E402
from django.utils import timezone  # noqa: E402

from collector.objects.parse import reading_of  # noqa: E402
from collector.objects.reading import Gap, Reading  # noqa: E402
from collector.sources.spec import SourceSpec  # noqa: E402
from collector.store import leases, sources  # noqa: E402
from collector.store.publish import publish  # noqa: E402
from tests.support.builders import (  # noqa: E402
    CAPI,
    NEW,
    OLD,
    at,
    cluster_class,
    edit,
    host,
    joining,
    leaving,
    rollout,
    shop,
    stamp,
)

DAY = 24 * 60


def poll(spec, objects, minute, gaps=()):
    batches = [b for b in reading_of(objects).batches if b.kind not in {gap.kind for gap in gaps}]
    source = leases.claim(sources.register(spec).pk, timezone.now())
    publish(source, Reading(batches=batches, gaps=list(gaps)), at(minute))


def stuck(name):
    return shop(NEW, [NEW], [OLD, OLD, joining(NEW, created=10)], name=name)


def draining(name):
    workers = [leaving(OLD, "DrainingNode", "Drain not completed yet", deleted=19), OLD, NEW]
    return shop(NEW, [NEW], [*workers, joining(NEW, created=19)], name=name)


def polled_fleet(minute):
    if minute == 0:
        return [o for name in ("recovers", "stuck", "drains") for o in rollout(name)[0]]
    relabelled = edit(stuck("stuck"), "stuck", metadata={"labels": {"env": "prod"}})
    return [
        *(stuck("recovers") if minute < 60 else rollout("recovers")[6 if minute < 70 else 8]),
        *(stuck("stuck") if minute < 70 else relabelled),
        *(rollout("drains")[2] if minute < 20 else draining("drains")),
        *(stuck("found-stalled") if minute >= 80 else ()),
    ]


def fill():
    every_ten_minutes = {"kubeconfig": (os.devnull,), "interval": timedelta(minutes=10)}
    polled = SourceSpec(name="polled", context="lab", **every_ten_minutes)
    for minute in range(0, 100, 10):
        poll(polled, [cluster_class(), *polled_fleet(minute)], minute)

    silent = SourceSpec(name="silent", ingested=True)
    for minute, objects in ((0, shop()), (10, rollout()[2]), (20, draining("shop"))):
        poll(silent, [cluster_class(), *objects], minute)

    last_days = {"1.33": date(2026, 5, 1), "1.34": date.max}
    calendar = SourceSpec(name="calendar", ingested=True, end_of_life=last_days)
    expiring = host(OLD, status={"certificatesExpiryDate": stamp(50 * DAY)})
    poll(calendar, [*shop(cp=[expiring]), *shop(NEW, [NEW], [NEW, NEW], name="supported")], 0)
    poll(calendar, [*shop(cp=[OLD]), *shop(NEW, [NEW], [NEW, NEW], name="supported")], 60 * DAY)

    partial = SourceSpec(name="partial", namespaces=("team",), **every_ten_minutes)
    poll(partial, [cluster_class(), *shop()], 0)
    poll(partial, [cluster_class(), *shop()], 10, [Gap(group=CAPI, kind="Machine", message="Forbidden.")])


def paths():
    days = (0, 20.99, 21, 19.99, 20, 49.99, 50, 60, 111.99, 112)
    questions = {
        ("polled", "drains"): (5, 20, 23, 24, 39, 40, 49, 50, 59, 60, 70, 80, 90),
        ("silent", "shop"): (20, 23, 24, 90),
        ("calendar", "shop"): [round(day * DAY) for day in sorted(days)],
        ("partial", "shop"): (5, 10, 200 * DAY),
    }
    for (source, name), minutes in questions.items():
        for minute in minutes:
            yield f"/api/v1/clusters/{source}/team/{name}?at={stamp(minute)}"
            if source != "silent":
                for route in ("clusters?", "clusters?state=Stalled&", "findings?", "summary?", "upgrades?"):
                    yield f"/api/v1/{route}source={source}&at={stamp(minute)}"


call_command("migrate", verbosity=0)
fill()
replies = {path: Client(SERVER_NAME="localhost").get(path) for path in paths()}
assert {reply.status_code for reply in replies.values()} == {200}
sqlite3.connect(DATA / "capiscope.sqlite3").execute("VACUUM INTO ?", [str(DATA / "copy")])
here = Path(__file__).parent
(here / "capiscope.sqlite3.gz").write_bytes(gzip.compress((DATA / "copy").read_bytes(), mtime=0))
answers = json.dumps({path: reply.json() for path, reply in replies.items()})
(here / "answers.json.gz").write_bytes(gzip.compress(answers.encode(), mtime=0))
