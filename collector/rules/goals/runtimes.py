"""Container runtimes as Nodes report them, such as `containerd://2.1.4-k3s1`, and floors for them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from collector.objects.version import Version, natural_order

# Only these words mark an earlier release. Any other tail is a vendor's build.
_RUNTIME = re.compile(
    r"([a-z][a-z0-9_.-]*)://v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?"
    r"([-~](?:alpha|beta|rc)(?:\.?\d+)*(?![a-z]))?([-+~][\w.+~-]+)?",
    re.ASCII,
)


class Runtime(NamedTuple):
    engine: str
    version: Version

    @property
    def text(self) -> str:
        return f"{self.engine}://{self.version.release.removeprefix('v')}{self.version.suffix}"


def parse_runtime(text: str) -> Runtime | None:
    if not (found := _RUNTIME.fullmatch(text.strip().lower())):
        return None
    engine, major, minor, patch, prerelease, suffix = found.groups("")
    return Runtime(engine, Version(int(major), int(minor), int(patch) if patch else None, prerelease, suffix))


def floor_for(version: Version | None, floors: Iterable[Version]) -> Version:
    """The lowest floor whose minor is not older than the version's. Above them all, the highest."""
    ordered = sorted(floors, key=lambda floor: floor.order)
    return next((floor for floor in ordered if version is None or floor[:2] >= version[:2]), ordered[-1])


def meets_floors(text: str, floors: Iterable[Runtime]) -> bool | None:
    """None if the floors say nothing of that runtime: another engine, another vendor's build, or no patch."""
    runtime = parse_runtime(text)
    own = [floor.version for floor in floors if runtime and floor.engine == runtime.engine]
    if runtime is None or not own:
        return None
    version = runtime.version
    floor = floor_for(version, own)
    if order := version.compare(floor):
        return order > 0
    if version.patch is None and floor.patch:
        return None
    if not floor.suffix:
        return True
    if not version.suffix or _vendor(version) != _vendor(floor):
        return None
    return natural_order(version.suffix) >= natural_order(floor.suffix)


def _vendor(version: Version) -> list[str]:
    return re.findall("[a-z]+", version.suffix)[:1]
