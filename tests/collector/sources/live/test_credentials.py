import base64
import json
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from collector.objects.reading import SourceError
from collector.sources.live import credentials, plugins, read
from collector.sources.spec import SourceSpec
from tests.support.certificates import self_signed
from tests.support.live import cluster, rules, spec_of
from tests.support.processes import free_port, wait_until
from tests.support.relay import Proxy, Relay
from tests.support.servers import write_kubeconfig

SECRET = "s3cr3t-t0ken"


@pytest.fixture(scope="module")
def server(session_api_server):
    """No test here changes the objects."""
    session_api_server.reset()
    session_api_server.put(cluster())
    return session_api_server


@pytest.fixture(autouse=True)
def _no_remembered_credential():
    plugins.forget("test")


def clusters_in(kubeconfig, **settings):
    return clusters_of(read(spec_of(kubeconfig, **settings)))


def clusters_of(reading):
    assert reading.gaps == []
    return [record.name for record in reading.records if record.kind == "Cluster"]


def failure(kubeconfig, **settings):
    with pytest.raises(SourceError) as raised:
        read(spec_of(kubeconfig, **settings))
    assert SECRET not in str(raised.value)
    return str(raised.value)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def plugin(folder, script, **entry):
    """A user whose plugin runs this Python, and adds a line to the file `runs` each time."""
    preamble = f"import json, os, sys, time\nprint(os.getpid(), file=open({str(folder / 'runs')!r}, 'a'))\n"
    return {"exec": {"command": sys.executable, "args": ["-Sc", preamble + script, SECRET], **entry}}


def issuing(**status):
    return f"print({json.dumps({'status': status})!r})"


def runs(folder):
    return [int(pid) for pid in (folder / "runs").read_text().split()]


def test_each_context_is_read_with_its_own_user(server, tmp_path):
    files = [server.kubeconfig(tmp_path / user, user, context=user) for user in ("limited", "reader")]
    both = {"kubeconfig": tuple(map(str, files))}
    assert clusters_of(read(SourceSpec(name="a", context="reader", **both))) == ["shop"]
    for context in ("limited", None):
        with pytest.raises(SourceError, match="403"):
            read(SourceSpec(name="b", context=context, **both))


def test_a_client_certificate_signs_in_inline_or_from_files_beside_the_kubeconfig(server, kubeconfig):
    pair = server.reader_certificate
    inline = {"client-certificate-data": encoded(pair.certificate), "client-key-data": encoded(pair.key)}
    assert clusters_in(server.kubeconfig(kubeconfig, inline)) == ["shop"]
    kubeconfig.with_name("crt").write_text(pair.certificate)
    kubeconfig.with_name("key").write_text(pair.key)
    server.kubeconfig(kubeconfig, {"client-certificate": "crt", "client-key": "key"})
    assert clusters_in(kubeconfig) == ["shop"]


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_a_rotated_token_file_takes_effect_on_the_next_poll_and_keeps_the_cursors(server, kubeconfig, saved):
    token = kubeconfig.with_name("token")
    spec = spec_of(server.kubeconfig(kubeconfig, {"tokenFile": "token"}))
    token.write_text(saved.format(server.tokens["admin"]))
    cursors = read(spec).cursors
    token.write_text(SECRET)
    assert "rejected the credentials (401)" in failure(kubeconfig)
    token.write_text(saved.format(server.tokens["reader"]))
    assert all(batch.changes_only for batch in read(spec, cursors).batches)


def test_a_pod_reads_with_its_service_account_token(server, tmp_path, monkeypatch):
    spec = SourceSpec(name="here", in_cluster=True)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    with pytest.raises(SourceError, match="no in-cluster credentials"):
        read(spec)
    (tmp_path / "ca.crt").write_bytes(server.ca_file.read_bytes())
    (tmp_path / "token").write_text(server.tokens["reader"])
    assert clusters_of(read(spec)) == ["shop"]


def test_impersonation_is_honoured_rather_than_ignored(server, kubeconfig):
    server.kubeconfig(kubeconfig, {"token": server.tokens["reader"], "as": "limited"})
    assert "403" in failure(kubeconfig)
    server.grant(rules())
    assert clusters_in(kubeconfig) == ["shop"]
    server.revoke()
    server.kubeconfig(
        kubeconfig, {"token": server.tokens["reader"], "as": "x", "as-groups": ["a", "system:masters"]}
    )
    assert clusters_in(kubeconfig) == ["shop"]


@pytest.mark.parametrize(("minutes_left", "expected_runs"), [(None, 1), (4, 1), (0, 2)])
def test_a_plugin_runs_again_only_when_its_token_expires(server, kubeconfig, minutes_left, expected_runs):
    status = {"token": server.tokens["reader"]}
    if minutes_left is not None:
        status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(minutes=minutes_left)).isoformat()
    server.kubeconfig(kubeconfig, plugin(kubeconfig.parent, issuing(**status)))
    assert clusters_in(kubeconfig) == clusters_in(kubeconfig) == ["shop"]
    assert len(runs(kubeconfig.parent)) == expected_runs


def test_a_plugin_may_issue_a_client_certificate(server, kubeconfig):
    pair = server.reader_certificate
    script = issuing(clientCertificateData=pair.certificate, clientKeyData=pair.key)
    assert clusters_in(server.kubeconfig(kubeconfig, plugin(kubeconfig.parent, script))) == ["shop"]


def test_a_plugin_gets_its_variables_and_the_cluster_and_is_told_not_to_prompt(server, kubeconfig):
    script = (
        "spec = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']\n"
        f"assert spec['cluster']['server'] == {server.url!r} and not spec['interactive']\n"
        "print(json.dumps({'status': {'token': os.environ['T'] + sys.stdin.read()}}))"
    )
    variables = [{"name": "T", "value": server.tokens["reader"]}]
    user = plugin(kubeconfig.parent, script, env=variables, provideClusterInfo=True)
    assert clusters_in(server.kubeconfig(kubeconfig, user)) == ["shop"]


def test_a_revoked_plugin_token_is_replaced_within_the_same_poll(server, kubeconfig):
    file = kubeconfig.with_name("token")
    file.write_text(server.tokens["admin"])
    user = plugin(
        kubeconfig.parent, f"print(json.dumps({{'status': {{'token': open({str(file)!r}).read()}}}}))"
    )
    with Relay(server) as relay:
        entry = {"server": f"https://127.0.0.1:{relay.port}", "certificate-authority": str(server.ca_file)}
        assert clusters_in(write_kubeconfig(kubeconfig, entry, user)) == ["shop"]
        file.write_text(server.tokens["reader"])
        relay.fault = lambda to: server.tokens["admin"] in to.headers["Authorization"] and to.status(401, "")
        assert clusters_in(kubeconfig) == ["shop"]
    assert len(runs(kubeconfig.parent)) == 2


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print(sys.argv[1]); print(sys.argv[1], file=sys.stderr); sys.exit(3)", "failed with exit status 3"),
        ("print('Please sign in', sys.argv[1])", "gave no token"),
        (issuing(), "gave no token"),
    ],
)
def test_a_failing_plugin_is_named_and_nothing_is_asked_anonymously(server, kubeconfig, capfd, script, cause):
    server.clear_audit()
    assert cause in failure(server.kubeconfig(kubeconfig, plugin(kubeconfig.parent, script)))
    assert server.audit() == []
    assert SECRET not in "".join(capfd.readouterr())


def test_a_plugin_that_hangs_is_ended_with_its_children_and_tried_again(server, kubeconfig):
    folder = kubeconfig.parent
    script = (
        f"if not os.path.exists({str(folder / 'signed-in')!r}):\n"
        f"    print(os.fork() or '', file=open({str(folder / 'runs')!r}, 'a')); time.sleep(600)\n"
        + issuing(token=server.tokens["reader"])
    )
    server.kubeconfig(kubeconfig, plugin(folder, script))
    assert "did not finish within 2 s" in failure(kubeconfig, timeout=timedelta(seconds=4))
    assert len(runs(folder)) == 2
    for pid in runs(folder):
        wait_until(lambda pid=pid: has_ended(pid), "the plugin to end", 30)
    (folder / "signed-in").touch()
    assert clusters_in(kubeconfig) == ["shop"]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"exec": {"command": f"no-such-plugin {SECRET}"}}, "'no-such-plugin' could not be started"),
        ({"token": SECRET}, "rejected the credentials (401)"),
        ({"token": f"{SECRET}\n{SECRET}"}, "cannot be sent"),
        ({"token": f"{SECRET}\u2026"}, "cannot be sent"),
        ({"token": [SECRET]}, "not a valid kubeconfig"),
        ({"tokenFile": SECRET}, "Cannot read the file that `tokenFile` names"),
        ({"client-key": SECRET}, "Cannot read the file that `client-key` names"),
        ({"client-key-data": f"{SECRET}x\u2026"}, "not base64"),
        ({"client-certificate-data": encoded(SECRET)}, "not a matching, unencrypted PEM pair"),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}}, "exec plugin instead"),
        ({}, "Add credentials to the kubeconfig"),
    ],
)
def test_a_bad_user_entry_is_explained_without_being_quoted(server, kubeconfig, user, cause):
    assert cause in failure(server.kubeconfig(kubeconfig, user))


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_a_certificate_is_trusted_only_as_the_kubeconfig_says(server, kubeconfig):
    def configured(**entry):
        return write_kubeconfig(
            kubeconfig, {"server": server.url, **entry}, {"token": server.tokens["reader"]}
        )

    own = {"certificate-authority": str(server.ca_file)}
    other = {"certificate-authority-data": encoded(self_signed("other").certificate)}
    server.clear_audit()
    for entry in ({}, other, own | {"tls-server-name": "other"}):
        assert "is not trusted" in failure(configured(**entry))
    assert server.audit() == []
    for entry in (own, own | {"tls-server-name": "kubernetes"}, {"insecure-skip-tls-verify": True}):
        reading = read(spec_of(configured(**entry)))
        assert clusters_of(reading) == ["shop"]
        assert any("not checked" in note for note in reading.notes) == ("insecure-skip-tls-verify" in entry)


def behind_proxy(server, kubeconfig, host="127.0.0.1", **entry):
    entry |= {"server": f"https://{host}:{server.port}", "certificate-authority": str(server.ca_file)}
    entry["tls-server-name"] = "kubernetes"
    return write_kubeconfig(kubeconfig, entry, {"token": server.tokens["reader"]})


@pytest.mark.parametrize(
    ("url", "login"),
    [("http://127.0.0.1", None), ("http://me:p%40ss@127.0.0.1", "me:p@ss"), ("socks5://127.0.0.1", None)],
)
def test_the_kubeconfigs_proxy_is_used_whatever_no_proxy_says(server, kubeconfig, monkeypatch, url, login):
    monkeypatch.setenv("NO_PROXY", "*")
    with Proxy(server.port, login) as proxy:
        behind_proxy(server, kubeconfig, "localhost", **{"proxy-url": f"{url}:{proxy.port}"})
        assert clusters_in(kubeconfig) == ["shop"]
    assert set(proxy.hosts) == {"localhost"}


def test_proxy_variables_apply_except_to_loopback_and_no_proxy(server, kubeconfig, monkeypatch):
    with Proxy(server.port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.port}")
        behind_proxy(server, kubeconfig)
        assert (clusters_in(kubeconfig), proxy.hosts) == (["shop"], [])
        # Stands in for a remote server, so that the test never names another host.
        monkeypatch.setattr(credentials, "_is_loopback", lambda host: False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        assert (clusters_in(kubeconfig), proxy.hosts) == (["shop"], [])
        monkeypatch.delenv("NO_PROXY")
        assert (clusters_in(kubeconfig), set(proxy.hosts)) == (["shop"], {"127.0.0.1"})


def test_a_proxy_that_fails_is_named_without_its_password(server, kubeconfig):
    with Proxy(server.port, "me:another") as proxy:
        for url in (
            f"http://me:{SECRET}@127.0.0.1:{proxy.port}",
            f"http://me:{SECRET}@127.0.0.1:{free_port()}",
            f"socks5://me:{SECRET}@127.0.0.1:{free_port()}",
            f"ftp://me:{SECRET}@127.0.0.1:{proxy.port}",
        ):
            assert "`proxy-url`" in failure(behind_proxy(server, kubeconfig, **{"proxy-url": url}))
