"""The row of filters above a list, made from the same form that checks the query string."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from dashboard.pages.links import changed, given
from dashboard.pages.wording import words
from dashboard.queries.answers import Facets
from dashboard.queries.filters import FilterForm

# A menu longer than this is slower to use than a text field.
MOST_OPTIONS = 300

# They shape the view without narrowing it, so Clear keeps them.
_NOT_FILTERS = ("at", "sort", "limit")
_LABELS = {"q": "Search", "selector": "Label selector"}
_PLACEHOLDERS = {"selector": "Labels, as in env=prod", "version": "v1.34"}


class Control(NamedTuple):
    name: str
    label: str
    value: str
    placeholder: str
    # None for a text field.
    options: SafeString | None
    error: str | None
    # Only a wave's target is.
    required: bool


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
    names: Sequence[str],
    facets: Facets | None = None,
) -> FilterBar:
    query = given(request, form.parameters.keys() - {"offset"})
    menus = _menus(facets) if facets else {}
    controls = [_control(form, name, query.get(name, [""])[0], menus) for name in names]
    narrowing = [name for name in query if name not in _NOT_FILTERS and not form.parameters[name].required]
    extras = [
        Extra(name, value, changed(request, **{name: [other for other in query[name] if other != value]}))
        for name in narrowing
        for value in query[name][name in names :]
    ]
    return FilterBar(
        controls,
        extras,
        [(name, query[name][0]) for name in _NOT_FILTERS if name in query and name not in form.errors],
        changed(request, **dict.fromkeys(narrowing)) if narrowing else None,
    )


def _menus(facets: Facets) -> dict[str, Sequence[str]]:
    return {
        "source": facets.sources,
        "namespace": facets.namespaces,
        "class": facets.classes,
        "provider": facets.providers,
        "version": facets.versions,
    }


def _control(form: FilterForm, name: str, value: str, menus: Mapping[str, Sequence[str]]) -> Control:
    parameter = form.parameters[name]
    label = "Target version" if parameter.required else _LABELS.get(name, words(name))
    options = None
    if parameter.choices:
        value = next((each for each in parameter.choices if each.lower() == value.lower()), value)
        options = _options({choice: words(choice) for choice in parameter.choices}, label, value)
    elif name in menus and len(menus[name]) <= MOST_OPTIONS and not parameter.required:
        options = _options({choice: choice for choice in menus[name]}, label, value)
    error = str(form.errors[name][0]) if name in form.errors and value else None
    return Control(name, label, value, _PLACEHOLDERS.get(name, label), options, error, parameter.required)


def _options(choices: dict[str, str], label: str, value: str) -> SafeString:
    shown = {"": f"Any {label.lower()}" if value else label, **choices}
    shown.setdefault(value, value)
    return format_html_join(
        "",
        '<option value="{}"{}>{}</option>',
        ((choice, " selected" if choice == value else "", text) for choice, text in shown.items()),
    )
