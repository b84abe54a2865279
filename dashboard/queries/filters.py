"""What a query parameter is, and the form that checks a query string for pages and JSON alike."""

import difflib
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar, cast

from django.db.models import Model, Q
from django.http import QueryDict
from django.utils import timezone

from collector.rules.parsing import read_time as read_time
from collector.rules.parsing import read_version as read_version
from collector.rules.selectors import Selector, all_of, is_label_key, is_label_value, parse_selector
from collector.times import stamp

DEFAULT_LIMIT, MAX_LENGTH, MAX_REPEATS = 100, 2000, 100
# These parameters shape an answer without narrowing it. Each is a field of `Filters`.
VIEW_PARAMETERS = ("at", "sort", "limit", "offset", "by")
# Wherever `selector` is taken, `label.team=a` is short for the selector `team=a`.
LABEL_PREFIX, _SELECTOR = "label.", "selector"
MAX_CLOCK_SKEW = timedelta(minutes=5)
T = TypeVar("T")


class Menu(NamedTuple):
    """A menu's options, made from the distinct values in a column of the list's rows."""

    column: str
    options: Callable[[set[str]], Iterable[str]] = sorted


@dataclass(frozen=True, eq=False)
class Parameter(Generic[T]):
    """All that is known about one query parameter. `T` is the type of its parsed value."""

    name: str
    help_text: str
    default: T
    # Reads one value, or raises ValueError with a message for the reader.
    parse: Callable[[str], object] = str
    _: KW_ONLY
    repeatable: bool = False
    # Makes one value of several, for a parameter whose repeats must all hold.
    combine: Callable[[Sequence[Any]], T] | None = None
    # Part of what is to be reached, and no filter. A form that has such parameters needs at least one.
    is_goal: bool = False
    # The names of the parameters that may not be given with this one, and of one that must be.
    excludes: Sequence[str] = ()
    needs: str = ""
    # For the start of a period: the name of the parameter that ends the period.
    not_after: str = ""
    choices: Sequence[str] = ()
    # JSON Schema of one value, where that is neither free text nor one of the choices.
    schema: Mapping[str, object] | None = None
    # The SQL condition for each table that the parameter filters.
    where: Mapping[type[Model], Callable[[T], Q]] = field(default_factory=dict)
    # A parameter with a label gets a control in the filter bar.
    label: str = ""
    placeholder: str = ""
    # What a menu calls a choice, where that is not the choice's own words.
    choice_labels: Mapping[str, str] = field(default_factory=dict)
    menu: Menu | None = None

    def read(self, given: list[str]) -> object:
        """The parsed value, or None if it is absent or blank. Raises ValueError."""
        most = MAX_REPEATS if self.repeatable or self.combine else 1
        if len(given) > most:
            raise ValueError(f"Give it at most {'once' if most == 1 else f'{most} times'}.")
        values = tuple(self._read_one(text.strip()) for text in given if text.strip())
        if self.combine and values:
            return self.combine(values)
        return (values if self.repeatable else values[0]) if values else None

    def conflict(self, given: Container[str]) -> str | None:
        """What is wrong with giving this parameter among those."""
        if clashing := [name for name in self.excludes if name in given]:
            return f"It cannot be combined with {', '.join(clashing)}."
        return f"It needs {self.needs}." if self.needs and self.needs not in given else None

    def choice(self, text: str) -> str | None:
        """The choice that the text names, in any case."""
        return next((str(each) for each in self.choices if each.lower() == text.lower()), None)

    def _read_one(self, text: str) -> object:
        if len(text) > MAX_LENGTH or "\x00" in text:
            raise ValueError(f"It must be text of at most {MAX_LENGTH} characters.")
        if self.choices and not self.choice(text):
            raise ValueError(f"“{text}” is not one of {', '.join(self.choices)}.")
        return self.parse(self.choice(text) or text)


Parameters = dict[str, Parameter[Any]]


@dataclass(frozen=True, slots=True)
class Filters:
    """A checked query string. The values of one filter are alternatives, and all the filters must hold."""

    given: Mapping[Parameter[Any], Any] = field(default_factory=dict)
    at: datetime | None = None
    sort: str = ""
    offset: int = 0
    # None is everything.
    limit: int | None = DEFAULT_LIMIT
    # The label to total by.
    by: str = ""

    def __getitem__(self, parameter: Parameter[T]) -> T:
        return cast(T, self.given.get(parameter, parameter.default))

    @property
    def window(self) -> slice:
        return slice(self.offset, None if self.limit is None else self.offset + self.limit)

    def narrowing(self, *tables: type[Model]) -> Hashable:
        """Equal for two queries that have the same conditions on those tables."""
        return frozenset((p, value) for p, value in self.given.items() if p.where.keys() & tables)

    def without(self, *parameters: Parameter[Any]) -> "Filters":
        return replace(self, given={p: value for p, value in self.given.items() if p not in parameters})

    def where(self, table: type[Model]) -> Q:
        """The conditions of the filters that apply to that table. Empty if there are none."""
        return Q(*(p.where[table](value) for p, value in self.given.items() if table in p.where))

    def not_for(self, table: type[Model]) -> "Filters":
        """The filters that have no condition for that table."""
        return self.without(*(p for p in self.given if table in p.where))


def label_parameter(key: str) -> Parameter[Selector]:
    def check(text: str) -> str:
        if not is_label_value(text):
            raise ValueError(
                f"“{text}” is not the value of a label. Repeat the parameter for several values."
            )
        return text

    def one_of(values: Sequence[str]) -> Selector:
        return parse_selector(f"{key} in ({','.join(values)})" if values[1:] else f"{key}={values[0]}")

    return Parameter(LABEL_PREFIX + key, f"A value of {key}.", Selector(), check, combine=one_of, label=key)


def _label_parameters(names: Iterable[str]) -> Parameters:
    keys = (name.removeprefix(LABEL_PREFIX) for name in names if name.startswith(LABEL_PREFIX))
    return {LABEL_PREFIX + key: label_parameter(key) for key in keys if is_label_key(key)}


class FilterForm:
    """Reads a query string. A parameter that is not valid is left out of `filters`, and named in `errors`."""

    def __init__(self, parameters: Parameters, data: QueryDict, limit: int | None = DEFAULT_LIMIT) -> None:
        self.labels = _label_parameters(data) if _SELECTOR in parameters else {}
        self.parameters, self.data = parameters | self.labels, data
        self.errors: dict[str, str] = {}
        values: dict[str, Any] = {"limit": limit}
        for name, parameter in self.parameters.items():
            try:
                if (value := parameter.read(data.getlist(name))) is not None:
                    values[name] = value
                if name in self.labels and name in values:
                    values[_SELECTOR] = all_of((values.get(_SELECTOR, Selector()), values.pop(name)))
            except ValueError as error:
                self.errors[name] = str(error)
        goals = [name for name, parameter in parameters.items() if parameter.is_goal]
        if goals and not any(name in values or name in self.errors for name in goals):
            self.errors[goals[0]] = f"This field is required, unless there is one of {', '.join(goals[1:])}."
        for name in parameters.keys() & values.keys():
            if conflict := parameters[name].conflict(values.keys() | self.errors.keys()):
                self.errors[name] = conflict
        self._refuse_backward_periods(values)
        view = {name: values.pop(name) for name in VIEW_PARAMETERS if name in values}
        self.filters = Filters({parameters[name]: value for name, value in values.items()}, **view)

    def _refuse_backward_periods(self, values: dict[str, Any]) -> None:
        now = values.get("at") or timezone.now()
        for start in list(values):
            end = self.parameters[start].not_after if start in self.parameters else ""
            if end in values and time_of(values[start], now) > time_of(values[end], now):
                self.errors[start] = f"“{self.data[start]}” is later than {end}, “{self.data[end]}”."
                del values[start]

    @property
    def unknown(self) -> dict[str, str]:
        """Each name in the query string that is no parameter, and what may have been meant."""
        names = sorted(self.data.keys() - self.parameters.keys())
        return {name: f"There is no such parameter here. {self._hint(name)}" for name in names}

    def _hint(self, name: str) -> str:
        close = difflib.get_close_matches(name.lower(), self.parameters, n=1)
        return f"Did you mean {close[0]}?" if close else f"There are: {', '.join(self.parameters)}."


def did_you_mean(text: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing if no known value is close."""
    by_lower_case = {each.lower(): each for each in sorted(known)}
    close = difflib.get_close_matches(text.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def text_schema(pattern: str) -> dict[str, object]:
    return {"type": "string", "maxLength": MAX_LENGTH, "pattern": pattern}


def time_of(bound: datetime | timedelta, now: datetime) -> datetime:
    """The bound of a period is a time, or an age."""
    return now - bound if isinstance(bound, timedelta) else bound


def read_past_time(text: str) -> datetime:
    time, now = read_time(text), timezone.now()
    if time > now + MAX_CLOCK_SKEW:
        raise ValueError(f"“{text}” is in the future. The server's time is {stamp(now)}.")
    return time
