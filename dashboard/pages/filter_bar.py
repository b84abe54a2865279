"""The row of filters above a list, made from the same form that checks the query string."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from dashboard.pages.links import changed, given
from dashboard.pages.wording import words
from dashboard.queries.filters import LABEL_PREFIX, VIEW_PARAMETERS, FilterForm, Parameter, label_parameter
from dashboard.queries.parameters import SELECTOR

# A menu longer than this is slower to use than a text field.
MOST_OPTIONS = 300


class Control(NamedTuple):
    name: str
    label: str
    value: str
    placeholder: str
    # None for a text field.
    options: SafeString | None
    error: str | None


class Extra(NamedTuple):
    """A filter in the URL that no control shows, such as the second of two states."""

    name: str
    value: str
    removal: str


class FilterBar(NamedTuple):
    controls: list[Control]
    extras: list[Extra]
    hidden: list[tuple[str, str]]
    # None when nothing is filtered.
    clear: str | None


def filter_bar(
    request: HttpRequest,
    form: FilterForm,
    menus: Mapping[str, Sequence[str]],
    *,
    first: Sequence[Parameter[Any]] = (),
    last: Sequence[Parameter[Any]] = (SELECTOR,),
    hide: Sequence[Parameter[Any]] = (),
) -> FilterBar:
    """A control for each of the form's parameters that has a label. `menus` is from `menu_options`."""
    query = given(request, form.parameters.keys() - {"offset"})
    others = [
        p for p in form.parameters.values() if p.label and not p.is_goal and p not in (*first, *last, *hide)
    ]
    labels = [label_parameter(n.removeprefix(LABEL_PREFIX)) for n in menus if n.startswith(LABEL_PREFIX)]
    others = [p for p in others if p.name not in form.labels]
    shown = {p.name: p for p in (*first, *others, *labels, *last)}
    controls = [
        _control(p, query.get(name, [""])[0], form.errors.get(name), menus.get(name))
        for name, p in shown.items()
    ]
    narrowing = [name for name in query if name not in VIEW_PARAMETERS and not form.parameters[name].is_goal]
    extras = [
        Extra(name, value, changed(request, **{name: [other for other in query[name] if other != value]}))
        for name in narrowing
        for value in query[name][name in shown :]
    ]
    return FilterBar(
        controls,
        extras,
        [(name, query[name][0]) for name in VIEW_PARAMETERS if name in query and name not in form.errors],
        changed(request, **dict.fromkeys(narrowing)) if narrowing else None,
    )


def _control(parameter: Parameter[Any], value: str, error: str | None, menu: Sequence[str] | None) -> Control:
    label, options = parameter.label, None
    if parameter.choices:
        value = parameter.choice(value) or value
        offered = (each for each in parameter.choices if menu is None or each in menu or each == value)
        names = {choice: parameter.choice_labels.get(choice) or words(choice) for choice in offered}
        options = _options(tuple(names.items()), label, value)
    elif menu is not None and len(menu) <= MOST_OPTIONS:
        options = _options(tuple(zip(menu, menu, strict=True)), label, value)
    placeholder, error = parameter.placeholder or label, error if value else None
    return Control(parameter.name, label, value, placeholder, options, error)


@lru_cache
def _options(choices: tuple[tuple[str, str], ...], label: str, value: str) -> SafeString:
    shown = {"": f"Any {label.lower()}" if value else label, **dict(choices)}
    shown.setdefault(value, value)
    return format_html_join(
        "",
        '<option value="{}"{}>{}</option>',
        ((choice, " selected" if choice == value else "", text) for choice, text in shown.items()),
    )
