"""What a release feed says of each minor. Replies are those of endoflife.date's `products/NAME`."""

import json
from datetime import date, datetime
from typing import Annotated, NamedTuple

import msgspec

from collector.objects.version import Version, parse_version

KUBERNETES = "kubernetes"
EKS, AKS, GKE = "amazon-eks", "azure-kubernetes-service", "google-kubernetes-engine"
PRODUCTS = {KUBERNETES: "Kubernetes", EKS: "EKS", AKS: "AKS", GKE: "GKE"}


class FeedError(Exception):
    """The message names the cause. It holds no URL, since a redirect's or a proxy's may hold a credential."""


class Release(msgspec.Struct, frozen=True):
    # The last day of standard support.
    end_of_life: date | None = None
    # Only for Kubernetes itself: a cloud's `latest` is a build of its own, such as 1.36-eks-6.
    latest_patch: str | None = None


# By minor, spelled `v1.33`.
Releases = dict[str, Release]
# By product.
Feed = dict[str, Releases]


class Reply(NamedTuple):
    generated_at: datetime
    releases: Releases


class _Latest(msgspec.Struct):
    name: str


class _Cycle(msgspec.Struct, rename="camel"):
    name: str
    eol_from: date | None
    latest: _Latest | None


class _Product(msgspec.Struct):
    name: str
    releases: list[_Cycle]


class _Document(msgspec.Struct):
    generated_at: Annotated[datetime, msgspec.Meta(tz=True)]
    result: _Product


def parse_reply(content: bytes, product: str) -> Reply:
    try:
        # Unlike msgspec, json takes a file that was saved as UTF-16 or with a byte order mark.
        document = msgspec.convert(json.loads(content), _Document)
    except msgspec.ValidationError as error:
        raise FeedError(f"The reply is not one of endoflife.date's API v1: {error}.") from None
    except (ValueError, RecursionError):
        raise FeedError("The reply is not JSON, or is cut short.") from None
    if document.result.name != product:
        raise FeedError(f"The reply describes another product than {product}.")
    releases = {
        minor.line: Release(cycle.eol_from, _latest_patch(cycle, minor) if product == KUBERNETES else None)
        for cycle in document.result.releases
        if (minor := parse_version(cycle.name)) and minor.is_kubernetes
    }
    if not releases:
        raise FeedError("The reply lists no Kubernetes minor.")
    return Reply(document.generated_at, releases)


def _latest_patch(cycle: _Cycle, minor: Version) -> str | None:
    latest = parse_version(cycle.latest.name) if cycle.latest else None
    if latest is None or latest.line != minor.line or latest.patch is None or latest.prerelease:
        return None
    return latest.release
