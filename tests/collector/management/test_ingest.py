import io
from datetime import UTC, datetime, timedelta

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from collector.models import ClusterSnapshot, Source
from collector.sources.spec import SourceSpec
from collector.store import sources
from tests.support.builders import classic, stamp, worker
from tests.support.dumps import save

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def already_migrated(monkeypatch):
    for command in ("ingest", "retire"):
        monkeypatch.setattr(f"collector.management.commands.{command}.prepare_database", lambda: None)


def run(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


@pytest.fixture
def ingest(tmp_path):
    def ingest(objects, *options):
        return run("ingest", save(tmp_path / "dump.json", objects), "--source", "site", *options)

    return ingest


def current():
    return list(ClusterSnapshot.objects.filter(valid_to=None).values_list("state", flat=True))


def everything():
    return [list(model.objects.values()) for model in apps.get_app_config("collector").get_models()]


def test_a_dump_is_stored_as_of_the_newest_time_in_it(ingest):
    assert ingest(classic()) == f"site: stored 6 objects as of {stamp(-1000)}.\n"
    assert (current(), Source.objects.get().observed_at) == (
        ["UpToDate"],
        datetime.fromisoformat(stamp(-1000)),
    )


def test_dumps_of_equal_times_apply_in_the_order_they_come(ingest):
    ingest(classic())
    ingest(classic(worker_kubelet="v1.35.0"))
    assert current() == ["Drifted"]


@pytest.mark.parametrize(
    ("objects", "options", "message"),
    [
        (classic("v1.34.2"), ["--at", "2026-01-01"], "older than the newest poll of site"),
        (classic("v1.34.2"), ["--at", "8000-01-01"], "is in the future"),
        ([], [], "no Cluster API or OpenShift objects.*--allow-empty"),
    ],
)
def test_a_refused_dump_changes_nothing(ingest, objects, options, message):
    ingest(classic())
    before = everything()
    with pytest.raises(CommandError, match=message):
        ingest(objects, *options)
    assert everything() == before


def test_one_broken_file_among_good_ones_stores_nothing(tmp_path):
    save(tmp_path / "a.json", classic())
    (tmp_path / "b.yaml").write_text("kind: [")
    with pytest.raises(CommandError, match=r"b\.yaml"):
        run("ingest", tmp_path, "--source", "site")
    assert not Source.objects.exists()


def test_allow_empty_records_that_everything_is_gone_and_keeps_the_history(ingest):
    ingest(classic())
    ingest([], "--allow-empty", "--at", "2026-03-02")
    assert (current(), ClusterSnapshot.objects.get().valid_to) == ([], datetime(2026, 3, 2, tzinfo=UTC))


def test_a_malformed_object_is_named_and_the_rest_is_stored(ingest):
    warning, summary = ingest([*classic(), worker(["v1"], None, "odd")]).splitlines()
    assert warning.startswith("warning: Machine team/odd could not be read")
    assert ("stored 6 objects" in summary, current()) == (True, ["Unknown"])


def test_a_source_takes_its_settings_from_the_configuration_and_keeps_them(ingest, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("sources:\n- {name: site, ingested: true, stallAfter: 4h, staleAfter: 7d}\n")
    ingest(classic(), "--config", config)
    ingest(classic())
    spec = Source.objects.get().spec
    assert (spec.stall_after, spec.fresh_for) == (timedelta(hours=4), timedelta(days=7))


def test_a_retired_source_keeps_its_history_and_a_new_dump_revives_it(ingest):
    ingest(classic())
    assert run("retire", "site").startswith("site is retired")
    assert (
        Source.objects.get().retired_at is not None,
        ClusterSnapshot.objects.filter(valid_to=None).count(),
    ) == (True, 1)
    ingest(classic())
    assert Source.objects.get().retired_at is None


def test_retiring_an_unknown_source_lists_the_known_ones(ingest):
    ingest(classic())
    with pytest.raises(CommandError, match=r"no source named sight\. Sources: site"):
        run("retire", "sight")


def test_a_polled_source_can_be_neither_overwritten_nor_retired(ingest):
    sources.register(SourceSpec(name="site"))
    with pytest.raises(CommandError, match="already polled"):
        ingest(classic())
    with pytest.raises(CommandError, match="Remove it from the configuration"):
        run("retire", "site")
