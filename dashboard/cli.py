"""The `capiscope` command. Django's own commands still run, but help leaves them out."""

import difflib
import io
import os
import signal
import sys
from importlib.metadata import version

# Listed here so that help needs no settings, and comes at once.
COMMANDS = {
    "serve": "Poll the sources and serve the dashboard; try `serve --demo`",
    "report": "Assess dumps or live sources once, with no database",
    "gate": "Ask a dashboard whether clusters have reached a version",
    "poll": "Poll the sources once into the database",
    "ingest": "Store a dump as one poll of a source",
    "retire": "Retire an ingested source",
    "doctor": "Check the database, the broker and each source's rights",
    "token": "Create, list and revoke bearer tokens",
    "migrate": "Create the database's tables, or bring them up to date",
    "web": "Serve the pages and the API in production, beside worker and beat",
    "worker": "Run the polls that beat schedules, through Redis",
    "beat": "Schedule polls for the workers",
}


def usage() -> str:
    commands = "\n".join(f"  {name:<9}{purpose}" for name, purpose in COMMANDS.items())
    return (
        "usage: capiscope COMMAND [OPTIONS]\n\n"
        "A read-only dashboard of the versions that a Cluster API fleet really runs.\n\n"
        f"{commands}\n\n"
        "`capiscope COMMAND --help` lists a command's options, and `capiscope --version` the release."
    )


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _dispatch(words: list[str]) -> None:
    match words:
        case [] | ["-h" | "--help", *_] | ["help"]:
            print(usage())
        case ["--version" | "version", *_]:
            print(f"capiscope {version('capiscope')}")
        case ["help", name, *_]:
            _run(name, ["--help"])
        case [name, *arguments]:
            _run(name, arguments)


def _run(name: str, arguments: list[str]) -> None:
    # Imported here, where Ctrl-C is already handled.
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import ManagementUtility, get_commands

    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"capiscope: {error}")
    if name not in get_commands():
        close = difflib.get_close_matches(name, COMMANDS, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "`capiscope --help` lists them."
        print(f"capiscope: {name!r} is not a command. {remedy}", file=sys.stderr)
        sys.exit(2)
    ManagementUtility().fetch_command(name).run_from_argv(["capiscope", name, *arguments])
