"""An installed capiscope needs nothing from the checkout, and only its runtime dependencies."""

import re

import pytest

from tests.end_to_end.packages import call, wheel
from tests.support.needs import ROOT, unavailable
from tests.support.thorough import some


def repository(_):
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", some([wheel, repository]))
def test_an_installed_package_serves_pages_with_their_static_files(
    capiscope, installed_python, package, silent_server, tmp_path
):
    install = (installed_python, "-m", "pip", "install", "--no-deps", "--force-reinstall")
    call(*install, package(tmp_path / "dist"), folder=tmp_path)
    capiscope.programs = installed_python.parent
    capiscope.configure({"slow": silent_server.kubeconfig(tmp_path / "kubeconfig")})

    capiscope.serve()

    files = re.findall(r'"(/static/[^"]+)"', capiscope.page("/"))
    assert {file.partition("?")[0].rpartition(".")[2] for file in files} >= {"css", "js"}
    assert {capiscope.get(file).status for file in files} == {200}
    # The Kubernetes client loads only for a poll.
    silent_server.wait_for_a_caller()
    capiscope.assert_nothing_crashed()
