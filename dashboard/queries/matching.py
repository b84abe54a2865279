"""The SQL conditions that filters are made of."""

import re
from collections.abc import Callable, Iterable

from django.db.models import Case, Q, TextField, Value, When
from django.db.models.functions import StrIndex, Substr
from django.db.models.lookups import GreaterThan

from collector.models import Source
from collector.objects.version import Version, parse_version
from collector.reports import Health, WaitReason
from collector.rules.finding_codes import FINDING_CODES
from collector.store.matching import any_of as any_of
from collector.store.matching import has_tag as has_tag
from collector.store.matching import selected as selected

_SEARCH_WORDS = 10
# In a cause, anything shorter must be a whole word: the region `us` is not to find `Paused`.
_SHORTEST_FRAGMENT = 4
NO_RELEASE = "unknown"


def one_of(column: str) -> Callable[[Iterable[str]], Q]:
    return lambda values: Q((f"{column}__in", values))


def search_words(text: str) -> list[str]:
    return text.lower().split()[:_SEARCH_WORDS]


def has_words(text: str, *more_columns: str, also: Callable[[str], Q] | None = None) -> Q:
    """`also` gives one more way in which a row may match a word."""

    def found(word: str) -> Q:
        # A source's name is free text, and a database may ignore the case of ASCII letters only.
        either_case = "".join(f"(?:{re.escape(char)}|{re.escape(char.upper())})" for char in word)
        sources = Source.objects.filter(name__regex=either_case)
        columns = ("name", "namespace", "labels", *more_columns)
        named = Q(source__in=sources) | any_of(Q((f"{column}__icontains", word)) for column in columns)
        return named | also(word) if also else named

    return Q(*map(found, search_words(text)))


def cluster_search(text: str) -> Q:
    def version_or_cause(word: str) -> Q:
        if version := parse_version(word):
            return names_version("versions", word) | _is_version("target_order", version)
        # Past snapshots of older releases have a `cause`, and no `cause_words`.
        waits = Q(cause_words__contains=_in_prose(word)) | Q(cause__in=codes_with(word, WaitReason))
        return waits | _has_finding(word)

    return has_words(text, "cluster_class", also=version_or_cause)


def class_search(text: str) -> Q:
    return has_words(text, also=_has_finding)


def codes_with(word: str, codes: Iterable[str]) -> list[str]:
    """The codes, such as `EndOfLife`, in which a search finds that word."""
    if len(word) >= _SHORTEST_FRAGMENT:
        return [code for code in codes if word in code.lower()]
    return [code for code in codes if word.capitalize() in re.findall("[A-Z][a-z]*", code)]


def _in_prose(word: str) -> str:
    return word if len(word) >= _SHORTEST_FRAGMENT else f" {word} "


def _has_finding(word: str) -> Q:
    return has_tag("findings", codes_with(word, FINDING_CODES))


def upgrade_search(text: str) -> Q:
    return has_words(text, also=lambda word: names_version("through", word) | _was_delayed_by(word))


def rollout_search(text: str) -> Q:
    return has_words(text, also=_was_delayed_by)


def event_search(text: str) -> Q:
    def version_or_cause(word: str) -> Q:
        if parse_version(word):
            return names_version("versions", word) | Q(message__iregex=rf"{re.escape(word)}([^0-9]|$)")
        return Q(reason__in=codes_with(word, (*WaitReason, *Health, *FINDING_CODES))) | Q(
            cause__icontains=_in_prose(word)
        )

    return has_words(text, "cluster_class", also=version_or_cause)


def _was_delayed_by(word: str) -> Q:
    # `losses` lacks a delay that still lasts. Only the tracker has that, and few records are open.
    return any_of(
        Q(losses__contains=f'"{reason}"') | Q(finished_at=None, tracker__contains=f'"cause":"{reason}"')
        for reason in codes_with(word, WaitReason)
    )


def names_version(column: str, word: str) -> Q:
    """Only a whole minor or release counts: `v1.3` is not v1.35, and the `3` of `shop 3` is no version."""
    version = parse_version(word)
    return has_tag(column, [version.release] if version else [])


def label_value(key: str) -> Case:
    """The label's value, cut from the `labels` column. Null where the label is absent."""
    start = f"\n{key}="
    place = StrIndex("labels", Value(start, TextField()))
    rest = Substr("labels", place + len(start))
    value = Substr(rest, 1, StrIndex(rest, Value("\n", TextField())) - 1)
    return Case(When(GreaterThan(place, 0), then=value), output_field=TextField())


def uses_class(name: str) -> Q:
    return Q(cluster_class=name) if "/" in name else Q(cluster_class__endswith=f"/{name}")


def is_class(qualified: str) -> Q:
    namespace, slash, name = qualified.rpartition("/")
    return Q(name=name, namespace=namespace) if slash else Q(name=name)


def oldest_is(release: str) -> Q:
    """The JSON in `release_counts` has the oldest release first, and what reports none last."""
    if release == NO_RELEASE:
        return Q(release_counts="[]") | Q(release_counts__startswith="[[null,")
    return Q(release_counts__startswith=f'[["v{release.removeprefix("v")}",')


def upgraded_to(version: Version) -> Q:
    return _is_version("to_order", version)


def _is_version(order_column: str, version: Version) -> Q:
    if version.patch is not None:
        return Q((order_column, version.order))
    return Q((f"{order_column}__startswith", version.order[: len("000001000034")]))
