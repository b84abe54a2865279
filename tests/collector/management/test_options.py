from argparse import ArgumentParser, ArgumentTypeError
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from django.core.management import CommandError

from collector.config import ConfigError
from collector.management import options
from collector.sources.spec import SourceSpec
from collector.store.sources import register


def parse(line):
    parser = ArgumentParser()
    options.add_source_options(parser)
    options.add_interval_option(parser)
    return vars(parser.parse_args(line.split()))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, contexts in {"one": ["a", "b"], "two": ["c"]}.items():
        entries = [{"name": context} for context in contexts]
        (tmp_path / name).write_text(yaml.dump({"current-context": contexts[-1], "contexts": entries}))
    (tmp_path / "list").write_text("sources: [{name: listed}, {name: dumps, ingested: true, staleAfter: 7d}]")
    monkeypatch.setenv("KUBECONFIG", "one:missing:two")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("", ["b"]),
        ("--kubeconfig two", ["c"]),
        ("--context c --context a --context c", ["c", "a"]),
        ("--all-contexts", ["a", "b", "c"]),
        ("--in-cluster", ["in-cluster"]),
        ("--config list", ["listed"]),
    ],
)
def test_sources_are_chosen_as_kubectl_would(line, names):
    assert [spec.name for spec in options.source_specs(parse(line))] == names


def test_a_spec_holds_absolute_paths_and_its_own_context(tmp_path):
    assert options.source_specs(parse("--kubeconfig one -n x --namespace y --interval 5")) == [
        SourceSpec(
            name="b",
            kubeconfig=(str(tmp_path / "one"),),
            context="b",
            namespaces=("x", "y"),
            interval=timedelta(seconds=5),
        )
    ]


def test_options_overrule_the_configuration_variable_but_not_the_option(settings):
    settings.CONFIG_FILE = "list"

    assert [options.source_specs(parse(line))[0].name for line in ("", "--context a")] == ["listed", "a"]
    with pytest.raises(CommandError, match="--config and --context do not go together"):
        options.source_specs(parse("--config list --context a"))


def test_an_unknown_context_gets_the_known_ones():
    with pytest.raises(ConfigError, match=r"no context named 'z'\. Choose one with --context: a, b, c"):
        options.source_specs(parse("--context z"))


def test_only_a_list_that_a_file_holds_is_read_again():
    lines = ("", "--context a", "--all-contexts", "--config list")

    assert [options.reloader(parse(line)) is not None for line in lines] == [False, False, True, True]


@pytest.mark.django_db
def test_an_ingested_source_keeps_its_settings_when_no_configuration_is_given():
    configured = options.ingested_spec("dumps", parse("--config list"))
    register(configured)

    assert configured.fresh_for == timedelta(days=7)
    assert options.ingested_spec("dumps", {}) == configured
    assert options.ingested_spec("new", {}) == SourceSpec(name="new", ingested=True)
    with pytest.raises(ConfigError, match="as a polled source"):
        options.ingested_spec("listed", parse("--config list"))


@pytest.mark.parametrize(
    "text", ["2026-12-01", "2026-12-01T00:00:00Z", "2026-12-01t00:00z", " 2026-12-01 02:00+02:00"]
)
def test_times_are_taken_to_utc(text):
    assert options.time_argument(text) == datetime(2026, 12, 1, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2026-12-01T10:00", "01/12/2026", "0001-01-01T00:00+05:00", ""])
def test_an_ambiguous_or_impossible_time_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="with its zone"):
        options.time_argument(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90", 90), ("1.5m", 90), ("1h 30m", 5400), ("2d", 172800), ("500ms", 0.5)],
)
def test_durations(text, seconds):
    assert options.duration_argument(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "-5", "1h30", "5M", "nan", "1e3", "1,5h"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="must be a duration"):
        options.duration_argument(text)
