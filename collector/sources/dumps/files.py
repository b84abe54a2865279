"""Finds the files of a dump, and reads their text."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

from collector.objects.reading import SourceError
from collector.sources.dumps.formats import FormatError

STDIN = "-"
SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
# kubectl prints about 1 GB of JSON for 100,000 Machines.
MAX_FILE_BYTES = 4 * 1024**3
_CHUNK = 1024**2
# A must-gather has this folder, and files each object under its API group and plural.
_MUST_GATHER_SIGN = "cluster-scoped-resources"
_MUST_GATHER_PLACES = re.compile(
    r"cluster\.(x-)?k8s\.io|/(machine\w*|hypershift)\.openshift\.io/|/(nodes|clusterversions|infrastructures)\b"
)


def name_of(path: str) -> str:
    return "standard input" if path == STDIN else path


def find(paths: Sequence[str]) -> list[str]:
    """A file given by its path is read whatever its suffix. In a folder, only JSON and YAML files are."""
    found = (file for path in paths for file in (_walk(path) if _is_folder(path) else [path]))
    return list(dict.fromkeys(found))


def _is_folder(path: str) -> bool:
    # Unlike Path.is_dir, this never raises, and does not take an empty name for the working folder.
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112


def _walk(top: str) -> Iterator[str]:
    seen = set()
    for folder, folders, names in os.walk(top, onerror=_refuse, followlinks=True):
        # Links may lead in a circle.
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                yield str(Path(folder, name))


def is_bystander(path: str) -> bool:
    """Whether its place in a must-gather shows that it holds none of the kinds that are read."""
    file = Path(path).absolute()
    top = next((folder for folder in file.parents if _is_folder(str(folder / _MUST_GATHER_SIGN))), None)
    return top is not None and not _MUST_GATHER_PLACES.search(f"/{file.relative_to(top).as_posix()}")


def text_of(path: str) -> str:
    try:
        data = _bytes_of(path)
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        _refuse(error, path)
    except UnicodeDecodeError as error:
        raise FormatError(f"byte {error.start + 1} is not {error.encoding.upper()} text") from None


def _bytes_of(path: str) -> bytearray:
    data = bytearray()
    with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
        # A pipe has no size, so it is measured as it comes.
        size = 0 if path == STDIN else os.fstat(file.fileno()).st_size
        while max(size, len(data)) <= MAX_FILE_BYTES:
            if not (chunk := file.read(_CHUNK)):
                return data
            data += chunk
    raise SourceError(
        f"Cannot read {name_of(path)}: it is larger than {MAX_FILE_BYTES / 1024**3:g} GiB. "
        "Save one file for each namespace, and give their folder."
    )


def _refuse(error: OSError, path: str | None = None) -> NoReturn:
    name = name_of(error.filename if path is None else path)
    raise SourceError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None
