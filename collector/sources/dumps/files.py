"""Finds the files of a dump, and reads their text a chunk at a time."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NoReturn

from collector.objects.reading import SourceError
from collector.sources.dumps.formats import FormatError

STDIN = "-"
SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
# kubectl prints about 1 GB of JSON for 100,000 Machines.
MAX_FILE_BYTES = 4 * 1024**3
MAX_EXPANDED_BYTES = 1024**3
_CHUNK = 1024**2
_ARCHIVE_SUFFIXES = (
    ".gz",
    ".tgz",
    ".tar",
    ".zip",
    ".zst",
    ".tzst",
    ".xz",
    ".txz",
    ".bz2",
    ".tbz2",
    ".7z",
    ".rar",
    ".lz4",
)
_PACKED_LOG = re.compile(r"\.log(?:[-.][-.\d]+)?\.\w+$")
_GZIP_START = b"\x1f\x8b"
_ARCHIVE_STARTS = {
    "zip": re.compile(rb"PK\x03\x04|PK\x05\x06"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "xz": re.compile(rb"\xfd7zXZ"),
    "bzip2": re.compile(rb"BZh\d1AY"),
    "7z": re.compile(rb"7z\xbc\xaf"),
    "RAR": re.compile(rb"Rar!\x1a"),
    "LZ4": re.compile(rb"\x04\x22\x4d\x18"),
    "tar": re.compile(rb".{257}ustar(?:\x00|  \x00)", re.DOTALL),
}
# Each bundle files an object under its API group and plural, and is known by a path in its top folder.
_BUNDLE_SIGNS = (
    "cluster-scoped-resources",  # OpenShift must-gather
    "yamls/cluster/v1",  # Rancher support bundle
    "cluster/v1/nodes.yaml",  # Its yamls folder alone
    "cluster-resources/namespaces.json",  # troubleshoot.sh, as in EKS Anywhere
)
_PLACES_OF_READ_KINDS = re.compile(
    r"cluster\.(x-)?k8s\.io|/(machine\w*|hypershift)\.openshift\.io/|/(core|v1|cluster-resources)/nodes\b"
    r"|/(clusterversions|infrastructures|clusterclasses|clusters|machine(s|sets|deployments|pools))\b"
    r"|controlplanes\b"
)


class PackingError(FormatError):
    """Gives the cause and the remedy."""


def name_of(path: str) -> str:
    return "standard input" if path == STDIN else path


def find(paths: Sequence[str]) -> list[str]:
    """A file given by its path is always read. In a folder, only those that may hold objects are."""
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
            if not name.startswith(".") and _may_hold_objects(path := str(Path(folder, name))):
                yield path


def _may_hold_objects(path: str) -> bool:
    name = Path(path).name.lower()
    if name.removesuffix(".gz").endswith(SUFFIXES):
        return True
    return name.endswith(_ARCHIVE_SUFFIXES) and not _PACKED_LOG.search(name) and not is_bystander(path)


def is_bystander(path: str) -> bool:
    """Whether the file's place in a support bundle shows that it holds none of the kinds that are read."""
    file = Path(path).absolute()
    top = next(filter(_is_bundle, file.parents), None)
    if top is None or top == file.parent:
        return False
    return not _PLACES_OF_READ_KINDS.search(f"/{file.relative_to(top).as_posix()}")


def _is_bundle(folder: Path) -> bool:
    # Unlike Path.exists, this never raises.
    return any(os.path.exists(folder / sign) for sign in _BUNDLE_SIGNS)  # noqa: PTH110


def text_of(path: str) -> Iterator[str]:
    try:
        first, rest = _peek(_bytes_of(path))
        if first.startswith(_GZIP_START):
            first, rest = _peek(_gunzipped(b"".join(rest)))
        _refuse_archive(first)
        yield from _decoded(rest, json.detect_encoding(first))
    except OSError as error:
        _refuse(error, path)


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first chunk, and all the chunks."""
    first = next(chunks, b"")
    return first, chain([first], chunks)


def _refuse_archive(data: bytes) -> None:
    for archive, start in _ARCHIVE_STARTS.items():
        if start.match(data):
            raise PackingError(f"it is a {archive} archive. Unpack it, and give its files in its place")


def _decoded(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    decoder, size = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for chunk in chunks:
            size += len(chunk)
            yield decoder.decode(chunk)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        byte = size - len(error.object) + error.start + 1
        raise PackingError(
            f"byte {byte} is not {error.encoding.upper()} text. "
            "Save it as UTF-8, or unpack it if it is an archive"
        ) from None


def _gunzipped(data: bytes) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            # Seeking measures the content without holding it in memory.
            if file.seek(MAX_EXPANDED_BYTES + 1) > MAX_EXPANDED_BYTES:
                raise PackingError(
                    f"it expands to more than {MAX_EXPANDED_BYTES / 1024**3:g} GiB. Unpack it first"
                )
            file.rewind()
            yield from iter(partial(file.read, _CHUNK), b"")
    except EOFError:
        raise PackingError("its gzip data is cut short. Copy it again") from None
    except (gzip.BadGzipFile, zlib.error):
        raise PackingError("its gzip data is damaged. Copy it again") from None


def _bytes_of(path: str) -> Iterator[bytes]:
    with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
        # A pipe has no size, so it is measured as it comes.
        size, seen = 0 if path == STDIN else os.fstat(file.fileno()).st_size, 0
        while max(size, seen) <= MAX_FILE_BYTES:
            if not (chunk := file.read(_CHUNK)):
                return
            seen += len(chunk)
            yield chunk
    raise SourceError(
        f"Cannot read {name_of(path)}: it is larger than {MAX_FILE_BYTES / 1024**3:g} GiB. "
        "Save one file for each namespace, and give their folder."
    )


def _refuse(error: OSError, path: str | None = None) -> NoReturn:
    name = name_of(error.filename if path is None else path)
    raise SourceError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None
