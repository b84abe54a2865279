"""Failures as single lines, for terminals and logs."""

from django.db import ProgrammingError, connection


def one_line(text: str) -> str:
    """Control characters are spelled out, so that text from a cluster cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def database_trouble(error: Exception) -> str:
    # Later lines quote the statement and its values.
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    if isinstance(error, ProgrammingError) or cause.startswith("no such "):
        return f"The database is not ready: {cause}. Run `capiscope migrate`, as the owner of its tables."
    if connection.vendor == "sqlite":
        return (
            f"Cannot use the database {connection.settings_dict['NAME']}: {cause}. "
            "Check its permissions and the free space, or choose another CAPISCOPE_DATA_DIR."
        )
    return f"Cannot use the database: {cause}. Check that it is running, and CAPISCOPE_DATABASE_URL."
