"""What clusters are asked to reach, and the one parser for a goal in a query, a command or a file."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from collector.objects.version import Version, natural_order, parse_version
from collector.reports import Report
from collector.rules import versions
from collector.rules.goals.runtimes import Runtime, parse_runtime
from collector.rules.parsing import read_time, read_version
from collector.times import exact_stamp

MAX_VALUES, MAX_LENGTH = 100, 2000
_NAME = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
CLASS_PATTERN = f"({_NAME}/)?{_NAME}"
# A space before anything else is the `+` of a vendor's build, which a query string turns into a space.
_BETWEEN_VERSIONS = re.compile(r",\s*(?=[vV]|\d+\.)|\s+(?=[vV]\d|\d+(?:[.,\s]|$))")
_BETWEEN_RUNTIMES = re.compile(r",\s*|\s+(?=\S*://|v?\d+\.\d)")


class Goal(Report, frozen=True, kw_only=True):
    """All that is given must hold. Build it with `parse_goal`, which gives each goal one spelling."""

    # Floors, oldest first.
    version: tuple[str, ...] = ()
    # A name, or `namespace/name`.
    to_class: str | None = None
    runtime: tuple[str, ...] = ()
    os_image: tuple[str, ...] = ()
    created_after: datetime | None = None
    accept_unconfirmed: bool = False

    @property
    def floors(self) -> tuple[Version, ...]:
        return tuple(filter(None, map(parse_version, self.version)))

    @property
    def runtime_floors(self) -> tuple[Runtime, ...]:
        return tuple(filter(None, map(parse_runtime, self.runtime)))

    @property
    def is_about_machines(self) -> bool:
        return bool(self.runtime or self.os_image or self.created_after)

    @property
    def is_only_versions(self) -> bool:
        return not (self.to_class or self.is_about_machines)

    @property
    def title(self) -> str:
        """A few words that can follow "to"."""
        parts = (
            _either(self.version),
            self.to_class and f"class {self.to_class}",
            _either(self.runtime),
            self.os_image and f"image {_either(self.os_image)}",
            self.created_after and f"Machines made after {exact_stamp(self.created_after)}",
        )
        return " and ".join(part for part in parts if part)

    @property
    def sentence(self) -> str:
        images = _either([f"“{text}”" for text in self.os_image])
        clauses = (
            self.version and f"everything runs {_at_least(self.version, 'minor')}",
            self.to_class and f"the class {self.to_class} is applied and rolled out",
            self.runtime and f"every Machine runs {_at_least(self.runtime, 'series')}",
            self.os_image and f"every Machine's OS image contains {images}",
            self.created_after and f"every Machine was made after {exact_stamp(self.created_after)}",
        )
        text = ", and ".join(clause for clause in clauses if clause)
        accepted = (
            " A version that can never be reported is judged by its spec, or else by its control plane."
        )
        return f"The goal: in each cluster, {text}.{accepted if self.accept_unconfirmed else ''}"

    @property
    def query(self) -> dict[str, tuple[str, ...]]:
        """The texts from which `parse_goal` makes this goal."""
        texts = {
            "version": self.version,
            "toClass": (self.to_class,) if self.to_class else (),
            "runtime": self.runtime,
            "osImage": self.os_image,
            "createdAfter": (exact_stamp(self.created_after),) if self.created_after else (),
            "acceptUnconfirmed": ("true",) if self.accept_unconfirmed else (),
        }
        return {key: values for key, values in texts.items() if values}

    @property
    def flags(self) -> list[str]:
        """The arguments of `capiscope gate`, not yet quoted for a shell."""
        valued = (
            f"{KEYS[key].flag}={value}"
            for key, values in self.query.items()
            if key not in ("version", "acceptUnconfirmed")
            for value in values
        )
        return [
            *self.version,
            *valued,
            *([KEYS["acceptUnconfirmed"].flag] if self.accept_unconfirmed else []),
        ]


def _either(texts: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def _at_least(floors: Sequence[str], unit: str) -> str:
    return f"{floors[0]} or newer" if len(floors) == 1 else f"at least {_either(floors)}, by its {unit}"


class GoalError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _read_versions(text: str) -> list[str]:
    floors = (read_version(each.strip()) for each in _BETWEEN_VERSIONS.split(text.rstrip(",")))
    return [floor.release + floor.suffix for floor in floors]


def _read_runtimes(text: str) -> list[str]:
    return [_read_runtime(each.strip()) for each in _BETWEEN_RUNTIMES.split(text.rstrip(","))]


def _read_runtime(text: str) -> str:
    if (runtime := parse_runtime(text.replace(" ", "+"))) is None:
        raise ValueError(f"“{text}” is not a runtime with its version. Write it like containerd://2.1.4.")
    return runtime.text


def _read_class(text: str) -> list[str]:
    if not re.fullmatch(CLASS_PATTERN, text):
        raise ValueError(f"“{text}” is not a ClusterClass. Write its name, or namespace/name.")
    return [text]


def _read_switch(text: str) -> list[bool]:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"“{text}” is not one of true, false.")
    return [text.lower() == "true"]


class Key(NamedTuple):
    flag: str
    # The values in one text. Raises ValueError.
    read: Callable[[str], Sequence[Any]]
    repeatable: bool = False


KEYS = {
    "version": Key("VERSION", _read_versions, repeatable=True),
    "toClass": Key("--to-class", _read_class),
    "runtime": Key("--runtime", _read_runtimes, repeatable=True),
    "osImage": Key("--os-image", lambda text: [text], repeatable=True),
    "createdAfter": Key("--created-after", lambda text: [read_time(text)]),
    "acceptUnconfirmed": Key("--accept-unconfirmed", _read_switch),
}


def parse_goal(texts: Mapping[str, Sequence[str]]) -> Goal:
    """`texts` is by the names in KEYS, and other names are ignored. Raises GoalError."""
    given = {key: _values(key, texts.get(key, ())) for key in KEYS}
    goal = Goal(
        version=tuple(sorted(given["version"], key=versions.sort_key)),
        to_class=next(iter(given["toClass"]), None),
        runtime=tuple(sorted(given["runtime"], key=natural_order)),
        os_image=tuple(given["osImage"]),
        created_after=next(iter(given["createdAfter"]), None),
        accept_unconfirmed=any(given["acceptUnconfirmed"]),
    )
    if not goal.version and goal.is_only_versions:
        raise GoalError("version", "Name a goal: a version, a class, a runtime, an OS image or a time.")
    return goal


def _values(key: str, texts: Sequence[str]) -> list[Any]:
    most = MAX_VALUES if KEYS[key].repeatable else 1
    if len(texts) > most:
        raise GoalError(key, f"Give it at most {'once' if most == 1 else f'{most} times'}.")
    # An unset shell variable would otherwise drop a part of the goal.
    if not all(0 < len(text.strip()) <= MAX_LENGTH for text in texts):
        raise GoalError(key, f"It must be text of 1 to {MAX_LENGTH} characters.")
    try:
        return list(dict.fromkeys(value for text in texts for value in KEYS[key].read(text.strip())))
    except ValueError as error:
        raise GoalError(key, str(error)) from None
