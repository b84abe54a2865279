"""Builds the package, and an environment to install it in."""

import subprocess
import sys

from tests.support.needs import ROOT, program


def call(*command, folder=ROOT):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def runtime_environment(folder):
    """The Python of a new environment that has only the runtime dependencies."""
    python, requirements = folder / "bin/python", folder / "requirements.txt"
    uv = program("uv")
    call(uv, "venv", "--seed", "--python", sys.executable, folder)
    call(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--output-file", requirements)
    call(uv, "pip", "install", "--python", python, "--compile-bytecode", "--requirement", requirements)
    return python


def wheel(folder):
    # By way of the source distribution, so that this is checked too.
    call(program("uv"), "build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))
