"""Objects that somebody saved: files, folders and standard input, in JSON or YAML."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from collector.objects.parse import reading_of
from collector.objects.reading import Reading, SourceError
from collector.objects.records import Definition, Provider
from collector.sources.dumps import files
from collector.sources.dumps.formats import FormatError, values_in
from collector.sources.yaml_text import YamlError

_NAMES_SHOWN = 3
_NAMESPACE = re.compile(r"(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)?")
_READ_GROUPS = re.compile(r"apiVersion\W{1,4}[\w.]*(?:cluster\.(?:x-)?k8s|machine\w*\.openshift)\.io/")
# What copying and pasting leaves behind. A parser only says what it expected to find instead.
_DEBRIS = (
    (re.compile(r"^```", re.MULTILINE), "a Markdown code fence"),
    (re.compile(r"^ *//", re.MULTILINE), "a // comment"),
    (re.compile(r"^\$ ", re.MULTILINE), "a shell prompt"),
    (re.compile(r"^(?:Warning:|error:|Error from server) ", re.MULTILINE), "a message from kubectl"),
    (re.compile(r"\xa0"), "a no-break space"),
    (re.compile(r"\x1b\["), "terminal colour codes"),
)


class NothingRelevant(SourceError):
    """The input was read whole, and holds no cluster and no class."""


def read_dump(paths: Sequence[str], *, allow_empty: bool = False) -> Reading:
    """One reading of everything in `paths`, where `-` is standard input. Raises SourceError."""
    notes: list[str] = []
    blank: list[str] = []
    broken: list[str] = []
    reading = reading_of(_objects(paths, notes, blank, broken))
    if all(isinstance(record, Definition | Provider) for record in reading.records):
        # A kubectl that failed leaves an empty file. One that found nothing prints an empty List.
        if blank:
            raise SourceError(f"{blank[0]} is empty. Check that the command which made it succeeded.")
        if not allow_empty:
            raise NothingRelevant(
                f"{_listing([files.name_of(path) for path in paths])}: no Cluster API or OpenShift objects "
                "found. Give the output of `kubectl get -o json` or `-o yaml`, or a folder of such files."
            )
    if blank:
        notes.append(f"Passed over as empty: {_listing(blank)}.")
    if broken:
        notes.append(f"Passed over as unrelated, and not valid JSON or YAML: {_listing(broken)}.")
    namespaces = {record.namespace for record in reading.records}
    if odd := sorted(repr(name) for name in namespaces if not _NAMESPACE.fullmatch(name)):
        notes.append(
            f"Not a valid namespace, so its objects may be parted from their cluster: {_listing(odd)}."
        )
    return replace(reading, notes=[*dict.fromkeys(notes), *reading.notes])


def _objects(
    paths: Sequence[str], notes: list[str], blank: list[str], broken: list[str]
) -> Iterator[dict[str, Any]]:
    for path in files.find(paths):
        name, text = files.name_of(path), ""
        try:
            text = files.text_of(path)
            if not text or text.isspace():
                blank.append(name)
                continue
            for value in values_in(text):
                yield from _unpack(value, name, notes)
        except (FormatError, YamlError) as error:
            if path in paths or not files.is_bystander(path) or _READ_GROUPS.search(text):
                raise SourceError(f"Cannot read {name}: {error}. {_remedy(text)}") from None
            broken.append(name)


def _remedy(text: str) -> str:
    if not text:
        return "Save it as UTF-8, or unpack it if it is an archive."
    # Only the start of the text is searched, so that a large file is refused quickly.
    for pattern, debris in _DEBRIS:
        if found := pattern.search(text, 0, 1_000_000):
            line = text.count("\n", 0, found.start()) + 1
            return f"Line {line} has {debris}: remove it, or save the dump again."
    return "Correct it, or save the dump again."


def _unpack(value: Any, name: str, notes: list[str]) -> Iterator[dict[str, Any]]:
    """The objects in an object, a List, a typed list or a bare array."""
    if isinstance(value, list):
        for element in value:
            yield from _unpack(element, name, notes)
    elif isinstance(value, dict) and isinstance(items := value.get("items"), list):
        kind = value.get("kind")
        is_list = isinstance(kind, str) and kind.endswith("List")
        # The items of a typed list may omit their kind and apiVersion, which the list gives.
        typed = is_list and kind != "List"
        said = (
            {"apiVersion": value.get("apiVersion"), "kind": str(kind).removesuffix("List")} if typed else {}
        )
        for item in items:
            if isinstance(item, dict):
                yield from _unpack(item | {key: item.get(key) or said[key] for key in said}, name, notes)
            elif is_list:
                notes.append(f"An item of a List in {name} could not be read: it is not a mapping.")
    elif isinstance(value, dict):
        yield value


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
