"""Kubernetes label selectors, as `kubectl -l` takes them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_VALUES = 100
# A prefix of 253 characters, a slash and a name of 63.
LONGEST_KEY = 317
_KEY = r"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9](?:[A-Za-z0-9_.-]*[A-Za-z0-9])?"
# Kubernetes refuses `+` in labels, but a dump may hold anything, and refusing it here helps nobody.
_VALUE = r"[A-Za-z0-9_.+-]*"
_FORMS = re.compile(
    rf"(?P<absent>!\s*)?(?P<key>{_KEY})"
    rf"(?:\s*(?P<equality>==?|!=)\s*(?P<value>{_VALUE})|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?",
    re.ASCII,
)
_ONE = (
    rf" *(?:! *{_KEY}|{_KEY}(?: *(?:==?|!=) *{_VALUE}| +(?:in|notin) *\( *{_VALUE}(?: *, *{_VALUE})* *\))?) *"
)
# The same grammar, for the OpenAPI document.
SELECTOR_PATTERN = f"^(?:{_ONE}(?:,{_ONE})*)?$"
KEY_PATTERN = f"^{_KEY}$"
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


class Requirement(NamedTuple):
    """The label has one of the values or (None) any. A negated one also holds where the label is absent."""

    key: str
    values: tuple[str, ...] | None
    negated: bool


class Selector(NamedTuple):
    text: str = ""
    requirements: tuple[Requirement, ...] = ()


def parse_selector(text: str) -> Selector:
    """Raises ValueError, which quotes the part that is wrong."""
    if not text.strip():
        return Selector()
    requirements = tuple(_requirement(part.strip()) for part in _COMMA_OUTSIDE_BRACKETS.split(text))
    if sum(len(each.values or ("",)) for each in requirements) > MAX_VALUES:
        raise ValueError(f"A selector may hold at most {MAX_VALUES} values.")
    return Selector(text.strip(), requirements)


def is_label_key(text: str) -> bool:
    return len(text) <= LONGEST_KEY and bool(re.fullmatch(_KEY, text))


def is_label_value(text: str) -> bool:
    return bool(re.fullmatch(_VALUE, text))


def all_of(selectors: Iterable[Selector]) -> Selector:
    """The selector that holds where each of these does. Raises ValueError if that has too many values."""
    return parse_selector(",".join(selector.text for selector in selectors if selector.text))


def _requirement(text: str) -> Requirement:
    found = _FORMS.fullmatch(text)
    if found and not (found["equality"] or found["set"]):
        return Requirement(found["key"], None, negated=bool(found["absent"]))
    if found and not found["absent"]:
        listed = found["values"].split(",") if found["set"] else [found["value"]]
        values = tuple(value.strip() for value in listed)
        if all(re.fullmatch(_VALUE, value, re.ASCII) for value in values):
            return Requirement(found["key"], values, found["equality"] == "!=" or found["set"] == "notin")
    raise ValueError(
        f"{f'“{text}”' if text else 'An empty part'} is not a label requirement. "
        "Write env=prod, env!=dev, env in (a,b), env notin (a,b), env or !env, with commas between."
    )
