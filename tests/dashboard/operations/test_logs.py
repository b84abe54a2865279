import json
import logging

from dashboard.operations.logs import JsonFormatter


def test_an_entry_is_one_line_with_its_plain_extras_and_without_the_request():
    error = ValueError("bad")
    fields = {"name": "collector", "levelname": "ERROR", "created": 0, "exc_info": (ValueError, error, None)}
    extras = {"source": "eu", "request": {"Authorization": "Bearer secret"}}
    record = logging.makeLogRecord({"msg": "one\n%s", "args": ("two",), **fields, **extras})

    (line,) = JsonFormatter().format(record).splitlines()

    assert json.loads(line) == {
        "time": "1970-01-01T00:00:00.000Z",
        "level": "error",
        "logger": "collector",
        "message": "one\ntwo",
        "source": "eu",
        "exception": "ValueError: bad",
    }
