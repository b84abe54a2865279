"""The tutorial's and the guides' commands, as written, from an installed wheel that serves the demo."""

import re
import subprocess
import textwrap
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.end_to_end.installation import Installation
from tests.end_to_end.packages import call, wheel
from tests.support.needs import ROOT, program
from tests.support.processes import wait_until

DOCS = ROOT / "docs"
RINGS = DOCS / "guides/rings.md"


def blocks(page, language):
    return [
        textwrap.dedent(text)
        for text in re.findall(rf"```{language}\n(.*?) *```", page.read_text(), re.DOTALL)
    ]


COMMANDS = [
    pytest.param(line, id=f"{page.stem}: {line[:60]}")
    for page in (DOCS / "tutorial.md", *sorted(DOCS.glob("guides/*.md")))
    if page != RINGS
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if not line.startswith("URL=")
]


@pytest.fixture(scope="module")
def demo(installed_python, tmp_path_factory):
    program("jq"), program("curl")
    folder = tmp_path_factory.mktemp("tutorial")
    call(installed_python, "-m", "pip", "install", "--no-deps", "--force-reinstall", wheel(folder / "dist"))
    with closing(Installation(folder)) as installation:
        installation.programs = installed_python.parent
        (started,) = blocks(DOCS / "tutorial.md", "console")
        installation.serve(*started.split()[2:])
        wait_until(lambda: installation.items("plans"), "the demo")
        yield installation


def shell(demo, script, **variables):
    variables |= {"URL": demo.url, "PATH": f"{demo.programs}:{demo.environment['PATH']}"}
    command = ["bash", "-o", "pipefail", "-c", script]
    return subprocess.run(
        command, cwd=demo.folder, env=demo.environment | variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_exits_as_the_page_says_and_shows_something(demo, command):
    said = re.search(r"# exits (\d)", command)
    done = shell(demo, command, EDITED=(datetime.now(UTC) - timedelta(days=1)).isoformat())

    assert done.returncode == (int(said[1]) if said else 0), done.stdout + done.stderr
    saved = re.search(r"-o (\S+)", command)
    rows = (demo.folder / saved[1]).read_text().splitlines()[1:] if saved else done.stdout.split()
    assert rows not in ([], ["0"])


def test_the_pipeline_promotes_no_ring_beyond_the_first_that_has_not_passed(demo):
    promote = demo.folder / "promote"
    promote.write_text('#!/bin/sh\necho "$1" >> promoted\n')
    promote.chmod(0o755)

    done = shell(demo, *blocks(RINGS, "sh"), WAIT="8s")

    assert done.returncode == 1, done.stdout + done.stderr
    assert (demo.folder / "promoted").read_text().split() == ["dev", "staging", "prod-europe"]


def test_the_hook_passes_a_finished_cluster_and_fails_a_stalled_one(demo):
    (job,) = map(yaml.safe_load, blocks(RINGS, "yaml"))
    (container,) = job["spec"]["template"]["spec"]["containers"]
    command = re.sub(r"--url=\S+", "--url=$URL", " ".join(["capiscope", *container["args"]]))

    assert shell(demo, command.replace("2h", "1m")).returncode == 0
    assert shell(demo, command.replace("2h", "1s").replace("staging", "prod")).returncode == 1
