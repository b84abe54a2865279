"""One JSON object a line, for log collectors."""

import json
import logging
from datetime import UTC, datetime

_BUILT_IN = {*logging.makeLogRecord({}).__dict__, "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Plain values passed as `extra` become keys. Others are dropped: a request can hold credentials."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            key: value
            for key, value in record.__dict__.items()
            if key not in _BUILT_IN and isinstance(value, str | int | float)
        }
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **entry,
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)
