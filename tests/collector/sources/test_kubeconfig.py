import os

import pytest

from collector.objects.reading import SourceError
from collector.sources import kubeconfig

FILE = """\
current-context: {name}
clusters:
- name: shared
  cluster: {{server: "https://127.0.0.1:{port}", certificate-authority: ca.crt, extensions: null}}
users:
- name: me
  user:
    token: s3cr3t
    exec: {{command: login, args: [--port, 8000], env: null, provideClusterInfo: true}}
contexts:
- name: {name}
  context: {{cluster: shared, user: me}}
"""


def saved(path, name="prod", port=1, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(FILE.format(name=name, port=port), encoding, newline="\r\n")
    return str(path)


def test_of_several_files_the_first_wins_as_in_kubectl(tmp_path):
    paths = [saved(tmp_path / "a/config", "first", 1), saved(tmp_path / "b/config", "second", 2)]
    assert kubeconfig.contexts(paths) == (("first", "second"), "first")
    cluster = kubeconfig.load_context(paths, "second").cluster
    assert cluster.server == "https://127.0.0.1:1"
    assert cluster.path(cluster.certificate_authority) == tmp_path / "a/ca.crt"


def test_the_default_files_are_those_of_the_variable_that_exist(tmp_path, monkeypatch):
    path = saved(tmp_path / "config")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), path, "", path]))
    assert kubeconfig.default_paths() == (path,)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["2024", "no", "1.30", "arn:aws:eks:eu-west-1:1:cluster/a"])
def test_names_and_arguments_stay_as_they_were_typed(tmp_path, name, encoding):
    user = kubeconfig.load_context([saved(tmp_path / "config", name, encoding=encoding)], name).user
    assert (user.exec.args, user.exec.provide_cluster_info) == (["--port", "8000"], True)
    assert "s3cr3t" not in repr(user)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("token: s3cr3t", "token: s3cr3t: x", "line 8"),
        ("token: s3cr3t", "token: [s3cr3t]", "token"),
        ("token: s3cr3t", "token: *s3cr3t", "line 8"),
        ("user: me}", "user: you}", "no user named 'you'"),
        ("current-context: prod", "", "no current context"),
    ],
)
def test_a_mistake_is_located_without_quoting_a_credential(tmp_path, old, new, cause):
    path = tmp_path / "config"
    path.write_text(FILE.format(name="prod", port=1).replace(old, new))
    with pytest.raises(SourceError, match=cause) as raised:
        kubeconfig.load_context([str(path)], None)
    assert "s3cr3t" not in str(raised.value)
