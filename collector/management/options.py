"""Options that several commands take: which sources to read, times and durations."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from collector import config, durations
from collector.config import ConfigError, Configuration
from collector.feed_reading import read_due_products
from collector.management.base import USAGE_ERROR
from collector.models import Source
from collector.sources import kubeconfig
from collector.sources.spec import DEFAULT_INTERVAL, SourceSpec
from collector.store import fleet_settings

T = TypeVar("T")
Options = Mapping[str, Any]

_DIRECT = ("kubeconfig", "context", "all_contexts", "in_cluster", "namespace")


def argument(parse: Callable[[str], T]) -> Callable[[str], T]:
    """An argparse type that shows the parser's own ValueError."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return checked


def _parse_time(text: str) -> datetime:
    text = text.strip().upper()
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time(), UTC)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is not None:
            return moment.astimezone(UTC)
    raise ValueError(f"must be a date, or a time with its zone such as 2026-12-01T10:00:00Z, not {text!r}")


def number_argument(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ValueError(f"must be a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return argument(parse)


time_argument = argument(_parse_time)
duration_argument = argument(durations.parse_duration)
name_argument = argument(config.source_name)


def add_config_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", help="the YAML configuration file (default: $CAPISCOPE_CONFIG)"
    )


def add_interval_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--interval",
        type=argument(durations.parse_period),
        metavar="SECONDS",
        help="the time between polls (default: 30). After three without success, a source is stale",
    )


def add_address_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="where to listen; * is every address (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=number_argument(0, 65535), default=8000, help="default: 8000; 0 takes a free one"
    )


def add_source_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, or ~/.kube/config")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--context", action="append", metavar="NAME", help="repeatable (default: the current context)"
    )
    which.add_argument("--all-contexts", action="store_true", help="read every context of the kubeconfig")
    which.add_argument("--in-cluster", action="store_true", help="read the cluster that this pod runs in")
    parser.add_argument(
        "-n",
        "--namespace",
        action="append",
        type=argument(config.namespace_name),
        metavar="NAME",
        help="repeatable (default: all namespaces)",
    )


def names_sources(options: Options) -> bool:
    """Whether the command line has any of the SOURCES options."""
    return any(options.get(name) not in (None, False) for name in ("config", *_DIRECT))


def config_file(options: Options) -> str | None:
    """The configuration in force. Other SOURCES options overrule CAPISCOPE_CONFIG."""
    direct = [name for name in _DIRECT if options.get(name) not in (None, False)]
    if options.get("config") is None:
        return None if direct else settings.CONFIG_FILE
    if direct:
        raise _conflict("config", direct[0])
    return str(options["config"])


def configuration(options: Options) -> Configuration:
    """That of the file in force, or else the sources that the other options select."""
    if (file := config_file(options)) is not None:
        return config.load(file, options.get("interval"))
    return Configuration(_direct_specs(options))


def configured_specs(options: Options) -> list[SourceSpec]:
    """The sources to poll, and the ingested ones that the configuration has settings for."""
    return configuration(options).sources


def apply_fleet_settings(options: Options) -> None:
    """For commands that run once. Without a configuration file, the stored settings stay."""
    if (file := config_file(options)) is not None:
        fleet_settings.store(config.load(file).fleet)
        read_due_products(timezone.now())


def _direct_specs(options: Options) -> list[SourceSpec]:
    common: dict[str, Any] = {
        "namespaces": tuple(dict.fromkeys(options.get("namespace") or ())),
        "interval": options.get("interval") or DEFAULT_INTERVAL,
    }
    if options.get("in_cluster"):
        if options.get("kubeconfig") is not None:
            raise _conflict("in_cluster", "kubeconfig")
        return config.checked([SourceSpec(name="in-cluster", in_cluster=True, **common)])
    named = options.get("kubeconfig")
    paths = kubeconfig.default_paths() if named is None else (str(Path(named).expanduser().absolute()),)
    return config.checked(
        SourceSpec(name=name, kubeconfig=paths, context=name, **common) for name in _contexts(paths, options)
    )


def reloader(options: Options) -> Callable[[], Configuration] | None:
    """Only a config file or --all-contexts is read again: `use-context` must not swap the source."""
    if config_file(options) is None and not options.get("all_contexts"):
        return None
    return partial(configuration, options)


def source_specs(options: Options) -> list[SourceSpec]:
    """The live sources that the SOURCES options select: at least one."""
    specs = [spec for spec in configured_specs(options) if not spec.ingested]
    if not specs:
        raise ConfigError(f"{config_file(options)} lists no source to poll. Add one under `sources:`.")
    return specs


def ingested_spec(name: str, options: Options) -> SourceSpec:
    """An ingested source's settings: from the config file if there is one, else from the database."""
    if (file := config_file(options)) is not None:
        known = [spec for spec in config.load(file).sources if spec.name == name]
        if known and not known[0].ingested:
            raise ConfigError(f"{file} has {name} as a polled source. Choose another name for the dump.")
    else:
        known = [source.spec for source in Source.objects.filter(name=name) if source.spec.ingested]
    return known[0] if known else SourceSpec(name=name, ingested=True)


def _contexts(paths: tuple[str, ...], options: Options) -> list[str]:
    if not paths:
        raise ConfigError(
            "There is no kubeconfig at $KUBECONFIG or ~/.kube/config. Name one with --kubeconfig, "
            "or try `capiscope serve --demo`."
        )
    files = ", ".join(paths)
    names, current = kubeconfig.contexts(paths)
    if not names:
        raise ConfigError(f"{files} has no contexts. Name a management cluster's file with --kubeconfig.")
    choices = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
    wanted = list(names) if options.get("all_contexts") else options.get("context") or [current]
    for name in wanted:
        if name not in names:
            problem = "sets no current context" if name is None else f"has no context named {name!r}"
            raise ConfigError(f"{files} {problem}. Choose one with --context: {choices}.")
    return list(dict.fromkeys(map(str, wanted)))


def _conflict(*names: str) -> CommandError:
    first, second = (f"--{name.replace('_', '-')}" for name in names)
    return CommandError(f"{first} and {second} do not go together. Leave one out.", returncode=USAGE_ERROR)
