"""The SQL conditions that filters are made of."""

import re
from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

from django.db.models import Q, TextField, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from collector.models import Source
from collector.objects.version import Version
from collector.store.columns import tag
from dashboard.queries.selectors import Selector

_SEARCH_WORDS = 10


def any_of(conditions: Iterable[Q]) -> Q:
    return reduce(or_, conditions, Q(pk__in=()))


def one_of(column: str) -> Callable[[Iterable[str]], Q]:
    return lambda values: Q((f"{column}__in", values))


def _contains(column: str, text: str) -> Q:
    # Django's `contains` ignores case on SQLite.
    return Q(GreaterThan(StrIndex(column, Value(text, TextField())), 0))


def has_tag(column: str, tags: Iterable[str]) -> Q:
    return any_of(_contains(column, tag(text)) for text in tags)


def selected(selector: Selector) -> Q:
    def met(key: str, values: tuple[str, ...] | None) -> Q:
        if values is None:
            return _contains("labels", f"\n{key}=")
        return has_tag("labels", (f"{key}={value}" for value in values))

    return Q(*(~met(k, v) if negated else met(k, v) for k, v, negated in selector.requirements))


def search_words(text: str) -> list[str]:
    return text.lower().split()[:_SEARCH_WORDS]


def has_words(text: str, *more_columns: str) -> Q:
    def found(word: str) -> Q:
        # On SQLite, `icontains` ignores only the case of ASCII letters, and a source's name is free text.
        sources = Source.objects.filter(name__iregex=re.escape(word))
        columns = ("name", "namespace", "labels", *more_columns)
        return Q(source__in=sources) | any_of(Q((f"{column}__icontains", word)) for column in columns)

    return Q(*map(found, search_words(text)))


def uses_class(name: str) -> Q:
    return Q(cluster_class=name) if "/" in name else Q(cluster_class__endswith=f"/{name}")


def is_class(qualified: str) -> Q:
    namespace, slash, name = qualified.rpartition("/")
    return Q(name=name, namespace=namespace) if slash else Q(name=name)


def upgraded_to(version: Version) -> Q:
    if version.patch is not None:
        return Q(to_order=version.order)
    return Q(to_order__startswith=version.order[: len("000001000034")])
