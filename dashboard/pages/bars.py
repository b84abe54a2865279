"""Version bars. They are built here and not in templates because a fleet page draws a hundred."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.objects.version import parse_version
from collector.reports import Evidence, Segment

# The stylesheet has this many hues and shades.
_HUES, _SHADES = 6, 3
# One Machine in a thousand must still be seen.
_NARROWEST_PERCENT = 4
_NOTES = {Evidence.RUNNING: "", Evidence.JOINING: " joining", Evidence.UNCONFIRMED: " unconfirmed"}


class Piece(NamedTuple):
    """A stretch of a bar, in percent."""

    x: str
    width: str


def colour_of(text: str | None) -> str:
    """CSS classes that depend on the version alone: the minor picks the hue, and the patch the shade."""
    if (version := parse_version(text)) is None:
        return "hue-none"
    shade = "" if version.patch is None else f" shade-{version.patch % _SHADES}"
    return f"hue-{version.minor % _HUES}{shade}"


def pieces(weights: Sequence[int], narrowest: float = _NARROWEST_PERCENT) -> list[Piece]:
    total = sum(weights) or 1
    widths = [max(100 * weight / total, narrowest) for weight in weights]
    found, x = [], 0.0
    for width in widths:
        share = 100 * width / sum(widths)
        found.append(Piece(f"{x:.2f}%", f"{share:.2f}%"))
        x += share
    return found


@lru_cache(maxsize=1024)
def chip(version: str | None) -> SafeString:
    return format_html('<span class="version {}">{}</span>', colour_of(version), version or "unknown")


@lru_cache(maxsize=4096)
def bar(segments: tuple[Segment, ...], when_empty: str) -> SafeString:
    """The picture, and beside it the same in words."""
    placed = zip(segments, pieces([segment.replicas or 1 for segment in segments]), strict=True)
    shapes = format_html_join("", "{}", ((_shape(segment, piece),) for segment, piece in placed))
    counts = format_html_join(" ", "{}", ((_count(segment),) for segment in segments))
    return format_html(
        '<svg class="bar" aria-hidden="true">{}</svg><span class="counts">{}</span>',
        shapes,
        counts or format_html('<span class="muted">{}</span>', when_empty),
    )


def _shape(segment: Segment, piece: Piece) -> SafeString:
    classes = [f"{colour_of(segment.version)} {segment.evidence.lower()}"]
    if segment.evidence is Evidence.JOINING:
        classes.append("stripes")
    return format_html_join(
        "", '<rect class="{}" x="{}" width="{}" height="100%"/>', ((each, *piece) for each in classes)
    )


def _count(segment: Segment) -> SafeString:
    amount = "" if segment.replicas is None else f"\N{MULTIPLICATION SIGN}{segment.replicas:,}"
    return format_html(
        '<span class="version {} {}">{} <small>{}{}</small></span>',
        colour_of(segment.version),
        segment.evidence.lower(),
        segment.version or "unknown",
        amount,
        _NOTES[segment.evidence],
    )
