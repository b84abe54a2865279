"""Objects that somebody saved: files, folders and standard input, in JSON or YAML.

Of two copies of an object, that with the higher resourceVersion counts. Of two different Clusters with the
same namespace and name, only one is shown, with a warning. Kinds that are not read are passed over.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from collector.objects.parse import reading_of
from collector.objects.reading import Reading, SourceError
from collector.objects.records import Definition, Provider
from collector.objects.wire import whole_number
from collector.sources.dumps import files, pages
from collector.sources.dumps.formats import KUBECTL_ERROR, FormatError, is_blank, values_in
from collector.sources.dumps.window import Window
from collector.sources.yaml_text import YamlError

_NAMES_SHOWN = 3
_NAMESPACE = re.compile(r"(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)?")
_RANCHER_LIST_END = re.compile(r"""continue"?: ["']null["']""")
_OPTIONAL_NAME = re.compile(r"namespace|(?!clusterName)\w+(?:Name|Namespace)")
_REASON = re.compile(r"[A-Za-z]{1,40}")
_READ_GROUPS = re.compile(r"apiVersion\W{1,4}[\w.]*(?:cluster\.(?:x-)?k8s|machine\w*\.openshift)\.io/")
# What copying and pasting leaves behind. A parser only says what it expected to find instead.
_DEBRIS = (
    (re.compile(r"^```", re.MULTILINE), "a Markdown code fence"),
    (re.compile(r"^ *//", re.MULTILINE), "a // comment"),
    (re.compile(r"^\$ ", re.MULTILINE), "a shell prompt"),
    (re.compile(r"^Warning: ", re.MULTILINE), "a message from kubectl"),
    (re.compile(r"\xa0"), "a no-break space"),
    (re.compile(r"\x1b\["), "terminal colour codes"),
)


class NothingRelevant(SourceError):
    """The input was read whole, and holds no cluster and no class."""


def read_dump(paths: Sequence[str], *, allow_empty: bool = False) -> Reading:
    """One reading of everything in `paths`, where `-` is standard input. Raises SourceError."""
    dump = _Dump(paths)
    reading = reading_of(dump.objects())
    if not allow_empty and all(isinstance(record, Definition | Provider) for record in reading.records):
        raise NothingRelevant(
            f"{_listing([files.name_of(path) for path in paths])}: no Cluster API or OpenShift objects "
            "found. Give the output of `kubectl get -o json` or `-o yaml`, or a folder of such files."
        )
    notes = dump.notes
    if dump.blank:
        notes.append(f"Passed over as empty: {_listing(dump.blank)}.")
    if dump.broken:
        notes.append(f"Passed over as unrelated, and not valid JSON or YAML: {_listing(dump.broken)}.")
    namespaces = {record.namespace for record in reading.records}
    if odd := sorted(repr(name) for name in namespaces if not _NAMESPACE.fullmatch(name)):
        notes.append(
            f"Not a valid namespace, so its objects may be parted from their cluster: {_listing(odd)}."
        )
    return replace(reading, notes=[*dict.fromkeys(notes), *reading.notes])


class _Dump:
    """Refuses any sign that objects are missing, since a cluster that a dump lacks is recorded as gone."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._pages: list[pages.Page] = []
        self.notes: list[str] = []
        self.blank: list[str] = []
        self.broken: list[str] = []

    def objects(self) -> Iterator[dict[str, Any]]:
        for path in files.find(self._paths):
            yield from self._objects_in(path)
        for page in pages.unfinished(self._pages):
            if not self._is_unrelated(page.file, [f"apiVersion: {page.series[0]}"]):
                sign = "a `continue` token" if page.token else "a remainingItemCount"
                raise SourceError(
                    f"{files.name_of(page.file)} holds only part of a list: it has {sign}, and the next "
                    "page is not among the files. Add every page, or use `kubectl get`, which joins them."
                )

    def _objects_in(self, path: str) -> Iterator[dict[str, Any]]:
        name, window = files.name_of(path), Window(files.text_of(path))
        try:
            if not is_blank(window):
                objects = (obj for value in values_in(window) for obj in self._unpack(value, path))
                yield from _without_rancher_nulls(objects, window)
            elif self._is_unrelated(path, []):
                self.blank.append(name)
            else:
                # A kubectl that failed leaves an empty file. One that found nothing prints an empty List.
                raise SourceError(f"{name} is empty. Check that the command which made it succeeded.")
        except (FormatError, YamlError) as error:
            if not self._is_unrelated(path, files.text_of(path)):
                raise SourceError(f"Cannot read {name}: {_explained(error, window)}") from None
            self.broken.append(name)

    def _is_unrelated(self, path: str, text: Iterable[str]) -> bool:
        if path in self._paths or not files.is_bystander(path):
            return False
        try:
            return Window(text).line_of(_READ_GROUPS) is None
        except files.PackingError:
            return True

    def _unpack(self, value: Any, path: str) -> Iterator[dict[str, Any]]:
        """The objects in an object, a List, a typed list or a bare array."""
        if isinstance(value, list):
            for element in value:
                yield from self._unpack(element, path)
        elif isinstance(value, dict) and isinstance(value.get("items"), list):
            self._pages.append(pages.page_of(value, path))
            yield from self._items(value, path)
        elif isinstance(value, dict):
            _refuse_failure(value)
            yield value

    def _items(self, listed: dict[str, Any], path: str) -> Iterator[dict[str, Any]]:
        kind = listed.get("kind")
        is_list = isinstance(kind, str) and kind.endswith("List")
        # The items of a typed list may omit their kind and apiVersion, which the list gives.
        typed = is_list and kind != "List"
        said = (
            {"apiVersion": listed.get("apiVersion"), "kind": str(kind).removesuffix("List")} if typed else {}
        )
        for item in listed["items"]:
            if isinstance(item, dict):
                yield from self._unpack(item | {key: item.get(key) or said[key] for key in said}, path)
            elif is_list:
                self.notes.append(
                    f"An item of a List in {files.name_of(path)} could not be read: it is not a mapping."
                )


def _without_rancher_nulls(objects: Iterator[dict[str, Any]], window: Window) -> Iterator[dict[str, Any]]:
    """Only its end shows that a file is Rancher's, so an object that this would change waits until then."""

    def settled(obj: dict[str, Any]) -> dict[str, Any]:
        return _without_null_names(obj) if _RANCHER_LIST_END.search(window.tail) else obj

    waiting = []
    for obj in objects:
        if window.ended:
            yield settled(obj)
        elif window.has_quoted_null and _without_null_names(obj) != obj:
            waiting.append(obj)
        else:
            yield obj
    yield from map(settled, waiting)


def _without_null_names(obj: dict[str, Any]) -> dict[str, Any]:
    """In a Rancher bundle an optional name of "null" is an empty one. Required names cannot be empty."""
    return obj | {part: _emptied(obj[part]) for part in ("spec", "status") if part in obj}


def _emptied(value: Any) -> Any:
    if isinstance(value, list):
        return [_emptied(member) for member in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _emptied(member)
        for key, member in value.items()
        if member != "null" or not _OPTIONAL_NAME.fullmatch(key)
    }


def _refuse_failure(obj: dict[str, Any]) -> None:
    """The API server answers a failed request with a Status, which curl saves like any other answer."""
    if obj.get("kind") != "Status" or obj.get("apiVersion", "v1") != "v1" or obj.get("status") == "Success":
        return
    code, reason = whole_number(obj.get("code")), str(obj.get("reason") or "")
    said = " ".join(filter(None, [str(code or ""), reason if _REASON.fullmatch(reason) else ""]))
    raise FormatError(
        f"it holds the API server's failure Status ({said or 'no reason given'}) in place of objects"
    )


def _explained(error: Exception, window: Window) -> str:
    """The cause and the remedy."""
    try:
        return f"{error}." if isinstance(error, files.PackingError) else f"{error}. {_remedy(window)}"
    except files.PackingError as later:
        return f"{later}."


def _remedy(window: Window) -> str:
    # No valid JSON has such a line, so the reader cannot have passed it.
    if line := window.line_of(KUBECTL_ERROR):
        return f"Line {line} has an error message from kubectl: put its cause right, and save the dump again."
    for pattern, debris in _DEBRIS:
        if line := Window([window.head]).line_of(pattern):
            return f"Line {line} has {debris}: remove it, or save the dump again."
    return "Correct it, or save the dump again."


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
