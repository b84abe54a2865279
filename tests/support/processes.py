"""A server program on loopback, with a scratch folder of its own, that can be stopped and started again."""

import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

# Below the ports that the system gives to connections, which could take one before its server has started.
_PORTS = range(10_000, 32_768)
_ports = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_port():
    """One that this process has not been given before."""
    for port in _ports:
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("No port is left.")


def wait_until(condition, what, timeout=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return value


class Server:
    """Use as a context manager. `stop()` and `start()` keep the port and the data."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"capiscope-{type(self).__name__.lower()}-"))
        self.port = free_port()
        self.process = None

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    def prepare(self):
        """Runs once, before the first start."""

    def start(self):
        """Does nothing if it is running."""
        if self.process is not None:
            return
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                user=self.user,
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), type(self).__name__)
        if self.process.poll() is not None:
            self.process = None
            raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-3000:]}")

    def stop(self):
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()
