"""Amounts, currencies and times as providers write them and as spreadsheets write them back."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache

from babel import Locale, UnknownLocaleError

from payments.money import EXPONENTS

# Far above any real amount, and low enough that sums stay within 64 bits.
MAX_AMOUNT = 10**15
# A year outside this range is a damaged cell.
YEARS = range(1990, 2200)
SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")

_IN_CENTS = re.compile(r"-?[0-9]{1,12}\.[0-9]{2}")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_YEAR_LAST = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)\b")
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y")
_DATES_IN_WORDS = ("%b %d %Y", "%B %d %Y")
_TIMES = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%z", " %H:%M:%S.%f", "")


class BadCell(Exception):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


@lru_cache(maxsize=1024)
def keyword(text: str) -> str:
    """A column's name or a row's type, whatever its case, spacing and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def required(text: str, field: str) -> str:
    if not text:
        raise BadCell(field, "it is empty")
    return text


@lru_cache(maxsize=1024)
def read_currency(text: str, field: str) -> str:
    code = keyword(required(text, field)).upper()
    if code not in EXPONENTS:
        raise BadCell(field, f"{text[:40]!r} is not a currency code")
    return code


@lru_cache(maxsize=4096)  # A shop has few prices, and a row gives its amount twice.
def read_amount(text: str, currency: str, field: str) -> int:
    """Major units to minor units, exactly or not at all."""
    exponent = EXPONENTS[currency]
    if exponent == 2 and _IN_CENTS.fullmatch(text):  # Nearly every amount of a large file.
        return int(text.replace(".", ""))
    number = unicodedata.normalize("NFKC", required(text, field)).replace("\u2212", "-")
    if not _PLAIN.fullmatch(number):
        number = _without_symbol(number, currency)
    if number.startswith("(") and number.endswith(")"):
        number = f"-{number[1:-1]}"
    elif number.endswith("-"):
        number = f"-{number[:-1]}"
    if lone := _ONE_GROUP.fullmatch(number):
        if (lone[1], exponent) not in {(".", 3), (",", 0)}:
            raise BadCell(
                field, f"{text!r} could be thousands or decimals; save it without digit grouping"
            )
        number = number.replace(",", "")
    elif grouped := _GROUPED.fullmatch(number):
        number = number.replace(grouped[1], "")
    number = number.replace(",", ".")
    if not _PLAIN.fullmatch(number):
        raise BadCell(field, f"{text[:40]!r} is not an amount in {currency}")
    minor = Decimal(number).scaleb(exponent)
    if abs(minor) >= MAX_AMOUNT:
        raise BadCell(field, f"{text[:40]!r} is too large to be an amount")
    if minor != int(minor):
        raise BadCell(field, f"{text[:40]!r} has more decimals than {currency} has")
    return int(minor)


def _without_symbol(number: str, currency: str) -> str:
    """Another currency's symbol is left in, so that the amount is refused."""
    for symbol in _symbols(currency):
        before, found, after = number.partition(symbol)
        at_one_end = not before.strip("+-( ") or not after.strip("-) ")
        # In Rs.50 the point may belong to the symbol or to the number.
        if found and at_one_end and not (symbol[-1].isalpha() and after.startswith(".")):
            return before.strip() + after.strip()
    return number


@lru_cache(maxsize=len(EXPONENTS))
def _symbols(currency: str) -> list[str]:
    """Its code, and how it is written in English and at home. The longest comes first."""
    locales = [Locale("en"), Locale("en", "001")]
    with suppress(UnknownLocaleError):
        locales.append(Locale.parse(f"und_{currency[:2]}"))  # A code begins with its country's.
    symbols = {currency, *(locale.currency_symbols.get(currency, currency) for locale in locales)}
    return sorted((unicodedata.normalize("NFKC", s) for s in symbols), key=len, reverse=True)


class Clock:
    """Reads one file's times. `column` gives them all, should 01/02/2026 need explaining."""

    def __init__(self, field: str, column: Callable[[str], Iterable[str]]) -> None:
        self.field = field
        self.column = column
        self.formats = [day + time for day in (*_DATES, *_DATES_IN_WORDS) for time in _TIMES]

    def read(self, text: str, zone: tzinfo) -> datetime:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._respelled(required(text, self.field))
        if moment.year not in YEARS:
            raise BadCell(self.field, f"{text[:40]!r} is not a plausible date")
        return moment if moment.tzinfo else datetime.combine(moment, moment.time(), zone)

    def _respelled(self, text: str) -> datetime:
        spelling = unicodedata.normalize("NFKC", text)
        if re.fullmatch(r"\d{5}([.,]\d+)?", spelling):
            days = float(spelling.replace(",", "."))
            return SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
        spelling = re.sub(r"(?<=\d)T(?=\d)|,? +", " ", spelling.removesuffix(" UTC"))
        if match := _YEAR_LAST.match(spelling):
            day, month, year = match.groups()
            if int(day) != int(month) and not self._day_comes_first:
                day, month = month, day
            spelling = f"{day}.{month}.{year}{spelling[match.end() :]}"
        for candidate in self.formats:
            with suppress(ValueError):
                moment = datetime.strptime(spelling, candidate)  # noqa: DTZ007
                self.formats.remove(candidate)
                self.formats.insert(0, candidate)  # The next row will be spelled alike.
                return moment
        raise BadCell(self.field, f"{text[:40]!r} is not a date")

    @cached_property
    def _day_comes_first(self) -> bool:
        example = ""
        for match in filter(None, map(_YEAR_LAST.match, self.column(self.field))):
            if max(int(match[1]), int(match[2])) > 12:
                return int(match[1]) > 12
            example = example or match[0]
        raise BadCell(
            self.field,
            f"in {example!r} either the day or the month could come first; "
            "save dates as year-month-day",
        )
