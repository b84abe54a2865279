"""An installed capiscope needs nothing from the checkout, and only its runtime dependencies."""

import re
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, program, unavailable


def call(*command, folder=ROOT):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    python, requirements = folder / "bin/python", folder / "requirements.txt"
    uv = program("uv")
    call(uv, "venv", "--seed", "--python", sys.executable, folder)
    call(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--output-file", requirements)
    call(uv, "pip", "install", "--python", python, "--requirement", requirements)
    return python


def wheel(folder):
    # By way of the source distribution, so that this is checked too.
    call(program("uv"), "build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))


def repository(_):
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, repository])
def test_an_installed_package_serves_pages_with_their_static_files(
    capiscope, python, package, silent_server, tmp_path
):
    install = (python, "-m", "pip", "install", "--no-deps", "--force-reinstall")
    call(*install, package(tmp_path / "dist"), folder=tmp_path)
    capiscope.programs = python.parent
    capiscope.configure({"slow": silent_server.kubeconfig(tmp_path / "kubeconfig")})

    capiscope.serve()

    files = re.findall(r'"(/static/[^"]+)"', capiscope.page("/"))
    assert {file.partition("?")[0].rpartition(".")[2] for file in files} >= {"css", "js"}
    assert {capiscope.get(file).status for file in files} == {200}
    # The Kubernetes client loads only for a poll.
    silent_server.wait_for_a_caller()
    capiscope.assert_nothing_crashed()
