"""How much of the fleet one reader may see. `dashboard.queries.Fleet` applies it to everything read."""

from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest


class Grant(NamedTuple):
    """None stands for every source, or every namespace."""

    source: str | None = None
    namespace: str | None = None


@dataclass(frozen=True, slots=True)
class Scope:
    grants: frozenset[Grant]

    @property
    def is_limited(self) -> bool:
        return Grant() not in self.grants

    def namespaces_in(self, source: str) -> frozenset[str] | None:
        """None means every namespace. An empty set hides the source itself."""
        granted = {grant.namespace for grant in self.grants if grant.source in (None, source)}
        return None if None in granted else frozenset(filter(None, granted))


EVERYTHING = Scope(frozenset({Grant()}))


def scope_of(request: HttpRequest) -> Scope:
    """The scope that sign-in set. With no default, a request that skipped sign-in fails."""
    scope: Scope = request.scope  # type: ignore[attr-defined]
    return scope
