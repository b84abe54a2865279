"""`capiscope doctor`: whether everything that capiscope depends on works. It changes nothing."""

import os
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

import redis
import yaml
from django.conf import settings
from django.core.management import CommandError
from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from collector.config import ConfigError
from collector.config.types import Route
from collector.management.base import ProductCommand
from collector.management.options import Options, add_source_options, configuration
from collector.messages import database_trouble, one_line
from collector.notifications.receiver import Receiver, SendError
from collector.objects.reading import SourceError
from collector.sources.live import rights, stop_plugins
from collector.sources.spec import SourceSpec

BROKER_SECONDS = 5
SOURCES_AT_ONCE = 16


class Check(NamedTuple):
    outcome: Literal["ok", "warning", "FAILED"]
    subject: str
    message: str


class Command(ProductCommand):
    help = (
        "Check the database, the broker, each notification URL, and each source's reachability and rights. "
        "Prints the RBAC rules that are missing, and exits 1 if a check failed. A warning is no failure. "
        "It neither creates nor migrates the database."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_source_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        failed = 0
        missing: dict[str, list[dict[str, Any]]] = {}
        for check in _checks(options, missing):
            failed += check.outcome == "FAILED"
            self.stdout.write(f"{check.outcome:<8} {one_line(f'{check.subject}: {check.message}')}")
        for source, manifests in missing.items():
            self.stdout.write(f"\n# What {one_line(source)} is missing. Review it, then `kubectl apply` it.")
            self.stdout.write(
                yaml.safe_dump_all(manifests, explicit_start=True, sort_keys=False, default_flow_style=None)
            )
        if failed:
            raise CommandError(f"{failed} {'check' if failed == 1 else 'checks'} failed.")


def _checks(options: Options, missing: dict[str, list[dict[str, Any]]]) -> Iterator[Check]:
    yield _database()
    yield _broker()
    try:
        configured = configuration(options)
    except (ConfigError, SourceError) as error:
        yield Check("FAILED", "sources", str(error))
        return
    yield from _notifications(configured.fleet.notifications)
    specs = [spec for spec in configured.sources if not spec.ingested]
    pool = ThreadPoolExecutor(SOURCES_AT_ONCE)
    try:
        for spec, (checks, manifests) in zip(specs, pool.map(_source, specs), strict=True):
            yield from checks
            if manifests:
                missing[spec.name] = manifests
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop_plugins()


def _database() -> Check:
    where = connection.display_name
    if connection.vendor == "sqlite" and not connection.is_in_memory_db():  # type: ignore[attr-defined]
        file = Path(connection.settings_dict["NAME"])
        where += f" at {file}"
        folder = next(parent for parent in file.parents if os.path.exists(parent))  # noqa: PTH110
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            return Check(
                "FAILED", "database", f"Cannot write to {folder}. Set CAPISCOPE_DATA_DIR to a folder."
            )
        if not file.exists():
            return Check("ok", "database", f"{where}, which the first poll will create.")
    try:
        executor = MigrationExecutor(connection)
    except DatabaseError as error:
        return Check("FAILED", "database", database_trouble(error))
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return Check("warning", "database", f"{where} has tables missing or old. Run `capiscope migrate`.")
    return Check("ok", "database", f"{where}.")


def _broker() -> Check:
    if settings.BROKER_URL is None:
        return Check("ok", "broker", "None is set, and `capiscope serve` needs none.")
    try:
        with redis.Redis.from_url(
            settings.BROKER_URL, socket_timeout=BROKER_SECONDS, socket_connect_timeout=BROKER_SECONDS
        ) as client:
            client.ping()
    except redis.AuthenticationError:
        return Check("FAILED", "broker", "Redis rejected the password. Check CAPISCOPE_BROKER_URL.")
    except (redis.RedisError, ValueError, TypeError):
        # Not the error's text, which can quote part of the URL.
        return Check(
            "FAILED", "broker", "Redis does not answer. Check that it runs, and CAPISCOPE_BROKER_URL."
        )
    return Check("ok", "broker", "Redis answers.")


def _notifications(routes: tuple[Route, ...]) -> Iterator[Check]:
    if routes and not settings.PUBLIC_URL:
        yield Check("warning", "notifications", "Messages have no links. Set CAPISCOPE_PUBLIC_URL.")
    for route in routes:
        subject = f"notifications to {route.name}"
        try:
            yield Check(
                "ok", subject, f"The URL loads, for {Receiver(route).service_name}. Nothing was sent."
            )
        except SendError as error:
            yield Check("FAILED", subject, str(error))


def _source(spec: SourceSpec) -> tuple[list[Check], list[dict[str, Any]]]:
    try:
        found = rights.inspect(spec)
    except SourceError as error:
        return [Check("FAILED", spec.name, str(error))], []
    kinds = ", ".join(sorted({target.kind.plural for target in found.readable}))
    readable = f", and may be read for {kinds}" if kinds else ""
    checks = [
        Check("ok", spec.name, f"{found.address} answers{readable}."),
        *(Check("warning", spec.name, message) for message in found.warnings),
        *(Check("FAILED", spec.name, message) for message in found.problems),
    ]
    return checks, rights.manifests(found)
