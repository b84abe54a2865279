"""Version text as vendors spell it: `1.30`, `v1.30.2-eks-1a2b3c4`, `v1.30.2+k0s.0`, `v1.31.0-rc.0`."""

import re
from functools import lru_cache
from typing import NamedTuple

_VERSION = re.compile(r"[vV]?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?([-+][\w.+-]+)?", re.ASCII)
# Any other text after a dash is a vendor's build, not an earlier release as semver would have it.
_KUBERNETES_PRERELEASE = re.compile(r"-(?:alpha|beta|rc)(?:\.?\d+)*(?![a-z])")
_DISTRIBUTION_PRERELEASE = re.compile(r"-[^+]+")


class Version(NamedTuple):
    major: int
    minor: int
    patch: int | None
    prerelease: str
    suffix: str

    @property
    def is_kubernetes(self) -> bool:
        """Any other major is a distribution's own version."""
        return self.major == 1

    @property
    def line(self) -> str:
        return f"{'v' if self.is_kubernetes else ''}{self.major}.{self.minor}"

    @property
    def release(self) -> str:
        """One spelling for all of a release's vendor builds."""
        return self.line + ("" if self.patch is None else f".{self.patch}") + self.prerelease

    @property
    def order(self) -> str:
        """Text that sorts as releases do, in any database collation."""
        return f"{self.major:06}{self.minor:06}{self.patch or 0:06}{natural_order(self.prerelease) or 'z'}"

    def compare(self, other: "Version") -> int:
        """Negative if older. Suffixes play no part, and a version without a patch stands for any patch."""
        if self.patch is None or other.patch is None:
            return (self[:2] > other[:2]) - (self[:2] < other[:2])
        if self[:3] != other[:3]:
            return 1 if self[:3] > other[:3] else -1
        if self.prerelease == other.prerelease:
            return 0
        return (self.order > other.order) - (self.order < other.order)


@lru_cache(maxsize=4096)
def natural_order(text: str) -> str:
    return "".join(word.zfill(8) if word.isdigit() else word for word in re.findall(r"[0-9]+|[a-z]+", text))


@lru_cache(maxsize=4096)
def parse_version(text: str | None) -> Version | None:
    if not text or not (found := _VERSION.fullmatch(text.strip())):
        return None
    major, minor, patch, tail = found.groups("")
    early = (_KUBERNETES_PRERELEASE if int(major) == 1 else _DISTRIBUTION_PRERELEASE).match(tail)
    prerelease = early.group() if early else ""
    return Version(int(major), int(minor), int(patch) if patch else None, prerelease, tail[len(prerelease) :])


def is_distribution(text: str | None) -> bool:
    return (version := parse_version(text)) is not None and not version.is_kubernetes
