"""A throw-away installation of capiscope. Its code runs in processes of their own, as it does in use."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from tests.benchmarks.figures import require
from tests.support.servers import Postgres

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
# A child's peak memory starts from its parent's, so the parent has to be a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(command, environment=None):
    """The time and peak memory of a command that must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)], env=environment, capture_output=True, text=True
    )
    require(done.returncode == 0, f"{command[0]} failed:\n{done.stderr}")
    seconds, cpu_seconds, memory = map(float, done.stdout.split())
    return Cost(seconds, cpu_seconds, memory * BYTES_PER_RSS_UNIT / 1e6)


class Installation:
    def __init__(self, folder, database_url=None):
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("CAPISCOPE_")},
            **({"CAPISCOPE_DATABASE_URL": database_url} if database_url else {}),
            # gunicorn needs a choice even on loopback.
            "CAPISCOPE_ACCESS": "anonymous",
            "CAPISCOPE_DATA_DIR": str(folder),
            "DJANGO_SETTINGS_MODULE": "dashboard.settings",
            "CAPISCOPE_LOG_LEVEL": "warning",
            "KUBECONFIG": os.devnull,
        }

    def command(self, *arguments):
        return cost_of([Path(sys.executable).with_name("capiscope"), *arguments], self.environment)

    def start(self, program, *arguments):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL)

    @contextmanager
    def process(self, workers=1):
        """Gives `call(name, *arguments)`, which runs `module:function` there. `inside:` may be left out."""
        with ProcessPoolExecutor(workers, get_context("spawn"), _set_up, (self.environment,)) as pool:
            yield lambda name, *arguments: pool.submit(_call, name, *arguments).result()

    def call(self, name, *arguments):
        with self.process() as call:
            return call(name, *arguments)


@contextmanager
def installation(database="sqlite"):
    with tempfile.TemporaryDirectory(prefix="capiscope-bench-") as folder:
        if database == "sqlite":
            yield Installation(Path(folder))
        else:
            with Postgres() as server:
                yield Installation(Path(folder), server.create_database())


def _set_up(environment):
    import django

    os.environ.clear()
    os.environ.update(environment)
    django.setup()


def _call(name, *arguments):
    # By name, since modules that use the database cannot be imported before Django is set up.
    return resolve_name(f"{__package__}.{name if ':' in name else f'inside:{name}'}")(*arguments)
