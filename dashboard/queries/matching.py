"""The SQL conditions that filters are made of."""

import re
from collections.abc import Callable, Iterable

from django.db.models import Case, Q, TextField, Value, When
from django.db.models.functions import StrIndex, Substr
from django.db.models.lookups import GreaterThan

from collector.models import Source
from collector.objects.version import Version
from collector.store.matching import any_of as any_of
from collector.store.matching import has_tag as has_tag
from collector.store.matching import selected as selected

_SEARCH_WORDS = 10
NO_RELEASE = "unknown"


def one_of(column: str) -> Callable[[Iterable[str]], Q]:
    return lambda values: Q((f"{column}__in", values))


def search_words(text: str) -> list[str]:
    return text.lower().split()[:_SEARCH_WORDS]


def has_words(text: str, *more_columns: str) -> Q:
    def found(word: str) -> Q:
        # On SQLite, `icontains` ignores only the case of ASCII letters, and a source's name is free text.
        sources = Source.objects.filter(name__iregex=re.escape(word))
        columns = ("name", "namespace", "labels", *more_columns)
        return Q(source__in=sources) | any_of(Q((f"{column}__icontains", word)) for column in columns)

    return Q(*map(found, search_words(text)))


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
    if version.patch is not None:
        return Q(to_order=version.order)
    return Q(to_order__startswith=version.order[: len("000001000034")])
