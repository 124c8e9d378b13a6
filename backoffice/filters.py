"""The filters above a list. Each says whether an index serves it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django import forms
from django.db.models import Max, Min, Model, Q

from payments import providers
from payments.money import EXPONENTS

# Any other year is a slip of the keyboard.
YEARS = range(2000, 3000)
# Serial numbers follow the clock only as closely as our hosts' clocks follow each other.
_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Filter:
    name: str
    field: forms.Field
    where: Callable[[Any], Q]
    indexed: bool = False
    # What the list shows when the address does not mention this filter.
    default: str = ""


def choice(
    name: str,
    choices: Iterable[tuple[Any, Any]],
    *,
    lookup: str = "",
    special: Mapping[str, Q] | None = None,
    indexed: bool = False,
    default: str = "",
) -> Filter:
    """`special` gives the conditions of choices that are more than one value of one column."""
    field = forms.ChoiceField(choices=[("", "Any"), *choices], required=False)

    def where(value: str) -> Q:
        return (special or {}).get(value, Q((lookup or name, value)))

    return Filter(name, field, where, indexed, default)


def provider(lookup: str = "", *, indexed: bool = False) -> Filter:
    names = [(name, name.title()) for name in providers.configured()]
    return choice("provider", names, lookup=lookup, indexed=indexed)


def currency(lookup: str = "currency") -> Filter:
    def known(code: str) -> None:
        if code.upper() not in EXPONENTS:
            raise forms.ValidationError("Give a currency's code, such as EUR.")

    widget = forms.TextInput(attrs={"size": 5, "placeholder": "Any"})
    field = forms.CharField(required=False, validators=[known], widget=widget)
    return Filter("currency", field, lambda code: Q((lookup, code.upper())))


def period(column: str, *, indexed: bool = True) -> list[Filter]:
    """Whole UTC days, both included."""

    def bound(name: str, lookup: str, moment: time) -> Filter:
        def where(day: date) -> Q:
            return Q((f"{column}__{lookup}", datetime.combine(day, moment, UTC)))

        field = forms.DateField(required=False, widget=forms.DateInput(attrs={"type": "date"}))
        return Filter(name, field, where, indexed)

    return [bound("from", "gte", time.min), bound("to", "lte", time.max)]


def period_by_serial(model: type[Model], column: str) -> list[Filter]:
    """For a table whose writes are too hot for an index on time. Its serial key grows with time,
    so a binary search over the key finds the days."""
    rows = model._default_manager.order_by("pk")

    def first_serial(day: date, shift: timedelta) -> int:
        ends = rows.aggregate(low=Min("pk"), high=Max("pk"))
        serials = range(ends["low"] or 0, (ends["high"] or -1) + 1)
        midnight = datetime.combine(day, time.min, UTC)

        def since_midnight(serial: int) -> timedelta:
            at: datetime = rows.filter(pk__gte=serial).values_list(column, flat=True)[0]
            return at - midnight

        return serials.start + bisect_left(serials, shift, key=since_midnight)

    start, end = period(column)
    past_end = timedelta(days=1) + _CLOCK_SKEW
    return [
        replace(start, where=lambda d: start.where(d) & Q(pk__gte=first_serial(d, -_CLOCK_SKEW))),
        replace(end, where=lambda d: end.where(d) & Q(pk__lt=first_serial(d, past_end))),
    ]
