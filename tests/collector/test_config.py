import re
from datetime import date, timedelta

import pytest

from collector import config
from collector.config import ConfigError
from collector.config.file import MAX_BYTES
from collector.sources.spec import SourceSpec
from tests.support.needs import ROOT
from tests.support.servers import write_kubeconfig

FULL = """\
defaults:
  interval: 60
  staleAfter: 10m
  stallAfter: 1h30m
  namespaces: fleet
  endOfLife: {1.30: 2027-03-31, v1.31: 2027-06-30}
sources:
  - name: no
    kubeconfig: [keys/a, /etc/b]
    context: 2024
    namespaces: [team-a, 007]
    timeout: 45s
    endOfLife:
      1.31: 2028-01-01
  - inCluster: true
    namespaces: []
    interval:
  - name: airgap
    ingested: true
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "capiscope.yaml").write_bytes(text.encode(encoding))
        return config.load(tmp_path / "capiscope.yaml", **options).sources

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(FULL, "utf-8"), (FULL.replace("\n", "\r\n"), "utf-8-sig"), (f"---\n{FULL}---\n", "utf-16")],
    ids=["clean", "Notepad", "PowerShell"],
)
def test_sources_take_the_defaults_and_values_stay_as_typed(load, tmp_path, text, encoding):
    dates = {"1.30": date(2027, 3, 31), "1.31": date(2027, 6, 30)}
    judging = {"stall_after": timedelta(minutes=90), "end_of_life": dates}
    polled = judging | {"interval": timedelta(minutes=1), "stale_after": timedelta(minutes=10)}

    assert load(text, encoding) == [
        SourceSpec(
            name="no",
            kubeconfig=(str(tmp_path / "keys/a"), "/etc/b"),
            context="2024",
            namespaces=("team-a", "007"),
            timeout=timedelta(seconds=45),
            **polled | {"end_of_life": dates | {"1.31": date(2028, 1, 1)}},
        ),
        SourceSpec(name="in-cluster", in_cluster=True, **polled),
        SourceSpec(name="airgap", ingested=True, **judging),
    ]


def test_a_source_is_named_after_its_context(load, tmp_path):
    write_kubeconfig(tmp_path / "k", {}, {}, context="arn:aws:eks:eu/prod@x")

    specs = load("sources: [{kubeconfig: k}, {kubeconfig: k, context: other}]")

    assert [(spec.name, spec.context) for spec in specs] == [("arn:aws:eks:eu/prod@x",) * 2, ("other",) * 2]


def test_the_interval_option_replaces_only_the_default(load):
    text = "{defaults: {interval: 60, kubeconfig: k}, sources: [{name: a}, {name: b, interval: 2m}]}"

    assert [spec.interval.seconds for spec in load(text, interval=timedelta(seconds=5))] == [5, 120]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{name: a, stallafter: 1h}", "sources[0] has the unknown key 'stallafter'. Write stallAfter"),
        ("{name: a, token: x}", "unknown key 'token'. It takes name, context"),
        ("{name: a, stallAfter: 30}", "sources[0].stallAfter must be a duration such as 30s"),
        ("{name: a, interval: 0}", "sources[0].interval must be at least 1s"),
        ("{name: a, timeout: 999999999d}", "sources[0].timeout must be at most 3650d"),
        ("{name: a, interval: 5m, staleAfter: 1m}", "Make staleAfter longer than interval"),
        ("{name: a, namespaces: 'a, b'}", "sources[0].namespaces must be the name of one namespace"),
        ("{name: a, endOfLife: {1.30.2: 2027-01-01}}", "minors such as 1.30, not '1.30.2'"),
        ("{name: a, endOfLife: {1.30: 2027-02-30}}", "endOfLife.1.30 must be a date"),
        ("{name: a, endOfLife: {1.30: 2027-01-01, v1.30: 2027-01-02}}", "has 1.30 twice"),
        ("{name: [a]}", "sources[0].name must be a single value"),
        ('{name: "a\\0"}', "printable"),
        ("{name: a, name: b}", "a key is given a second time"),
        ("{inCluster: maybe}", "inCluster must be true or false"),
        ("{inCluster: true, context: a}", "both inCluster and context"),
        ("{ingested: true}", "sources[0].name is missing"),
        ("{name: a, ingested: true, interval: 5}", "interval has no effect on an ingested source"),
        ("{context: a}, {name: a, ingested: true}", "2 sources are named 'a'"),
        ("prod", "sources[0] must hold `key: value` lines"),
    ],
)
def test_a_mistake_in_a_source_names_its_key(load, source, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(f"defaults: {{kubeconfig: k}}\nsources: [{source}]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sources is missing"),
        ("sources:\n", "sources is missing"),
        ("releaseFeed: feed\nsources:\n", "sources is missing"),
        ("releasefeed: feed\n", "Write releaseFeed"),
        ("sources:\n  name: a\n", "sources must be a list"),
        ("sources:\n- name: a\n", "needs `kubeconfig` or `inCluster`"),
        ("sources:\n\t- name: a\n", "at line 2"),
        ("clusters: []\ncontexts: []\n", "is a kubeconfig"),
        ("sources: []\n" + "#" * MAX_BYTES, "larger than 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_is_cut_short_or_of_another_kind_is_no_empty_list(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(text)


def test_a_kubeconfig_pasted_in_place_of_its_path_is_not_quoted(load):
    with pytest.raises(ConfigError, match="must be the path of a file") as raised:
        load("sources:\n- name: a\n  kubeconfig: |\n    users:\n    - user: {token: hunter2}\n")

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("written", "feed"),
    [("https://example.com/api/v1/", "https://example.com/api/v1"), ("feed", "{}/feed"), ("/feed/", "/feed")],
)
def test_a_key_of_the_fleet_needs_no_sources(tmp_path, written, feed):
    (tmp_path / "file").write_text(f"releaseFeed: {written}")

    (tmp_path / "feed").mkdir()
    expected = config.FleetSettings(release_feed=feed.format(tmp_path))
    assert config.load(tmp_path / "file") == config.Configuration([], expected)


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@example.com",
        "https://example.com?key=hunter2",
        "ftp://hunter2",
        "http://a:hunter2",
    ],
)
def test_a_feed_with_a_credential_or_no_web_address_is_refused_and_not_quoted(load, url):
    with pytest.raises(ConfigError, match=": releaseFeed ") as raised:
        load(f"releaseFeed: {url}")

    assert "hunter2" not in str(raised.value)


def test_the_example_in_the_manual_is_valid(load):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1]

    assert [spec.name for spec in load(example)] == ["in-cluster", "prod-eu", "metal", "airgap"]
