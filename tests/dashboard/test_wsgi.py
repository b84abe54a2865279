import subprocess
import sys


def test_gunicorn_stops_when_sign_in_is_not_configured():
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "dashboard.wsgi",
        "--bind=127.0.0.1:0",
        "--no-control-socket",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode != 0
    assert done.stderr.count("needs sign-in") == 1
