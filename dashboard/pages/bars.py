"""Version bars. They are built here and not in templates because a fleet page draws a hundred."""

from collections.abc import Sequence
from functools import lru_cache

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from collector.objects.version import parse_version
from collector.reports import Evidence, Segment

# The stylesheet has this many hues and shades.
_HUES, _SHADES = 6, 3
# One Machine in a thousand must still be seen.
_NARROWEST_PERCENT, _NARROWEST_PERCENT_TALL = 6.0, 0.8
_NOTES = {Evidence.RUNNING: "", Evidence.JOINING: " joining", Evidence.UNCONFIRMED: " unconfirmed"}


def colour_of(text: str | None) -> str:
    """CSS classes that depend on the version alone: the minor picks the hue, and the patch the shade."""
    if (version := parse_version(text)) is None:
        return "hue-none"
    shade = "" if version.patch is None else f" shade-{version.patch % _SHADES}"
    return f"hue-{version.minor % _HUES}{shade}"


def pieces(weights: Sequence[int], narrowest: float) -> list[tuple[str, str]]:
    """Where each stretch of a bar begins, and its width, in percent."""
    total = sum(weights) or 1
    widths = [max(100 * weight / total, narrowest) for weight in weights]
    found, x = [], 0.0
    for width in widths:
        share = 100 * width / sum(widths)
        found.append((f"{x:.2f}%", f"{share:.2f}%"))
        x += share
    return found


@lru_cache(maxsize=1024)
def chip(version: str | None, evidence: Evidence = Evidence.RUNNING) -> SafeString:
    return counted_chip(version, None, evidence)


def counted_chip(
    version: str | None, replicas: int | None, evidence: Evidence = Evidence.RUNNING
) -> SafeString:
    note = ("" if replicas is None else f" \N{MULTIPLICATION SIGN}{replicas:,}") + _NOTES[evidence]
    return format_html(
        '<span class="version {} {}">{}{}</span>',
        colour_of(version),
        evidence.lower(),
        version or "unknown",
        format_html("<small>{}</small>", note) if note else "",
    )


@lru_cache(maxsize=4096)
def bar(segments: tuple[Segment, ...], when_empty: str = "") -> SafeString:
    """The bar, with the same facts as text beside it."""
    counts = format_html_join(
        " ", "{}", ((counted_chip(each.version, each.replicas, each.evidence),) for each in segments)
    )
    return format_html(
        '{}<span class="counts">{}</span>',
        picture([(_classes(segment), segment.replicas or 1) for segment in segments]),
        counts or format_html('<span class="muted">{}</span>', when_empty),
    )


def picture(parts: Sequence[tuple[str, int]], *, tall: bool = False) -> SafeString:
    """A bar of parts, each with its CSS classes and its weight. The caller must give the same as text."""
    narrowest = _NARROWEST_PERCENT_TALL if tall else _NARROWEST_PERCENT
    placed = zip(parts, pieces([weight for _, weight in parts], narrowest), strict=True)
    shapes = (
        (layer, *piece)
        for (classes, _), piece in placed
        for layer in ((classes, "stripes") if classes.endswith("joining") else (classes,))
    )
    return format_html(
        '<svg class="bar{}" aria-hidden="true">{}</svg>',
        " tall" if tall else "",
        format_html_join("", '<rect class="{}" x="{}" width="{}" height="100%"/>', shapes),
    )


def _classes(segment: Segment) -> str:
    return f"{colour_of(segment.version)} {segment.evidence.lower()}"
