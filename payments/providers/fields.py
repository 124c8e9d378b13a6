"""Reads a provider's JSON without trusting its shape."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import orjson

from payments.providers.units import LARGEST_AMOUNT

LONGEST_TEXT = 255
# For what a shopper's browser needs whole: 3-D Secure URLs and tokens.
LONGEST_ACTION = 256 * 1024

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_REFERENCE = re.compile(r"[\w-]{1,255}", re.ASCII)
_CURRENCY = re.compile(r"[A-Za-z]{3}")
_WEB_URL = re.compile(r"https?://[!-~]+")
# Far enough from the ends of the calendar that no time zone or added delay overflows it.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class Unreadable(Exception):
    """Something that we cannot do without is missing, or is not what the provider documents."""


def storable(text: str) -> str:
    """PostgreSQL takes neither NUL nor half a surrogate pair."""
    return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)


class Fields:
    """A JSON object. What is absent or of the wrong type reads as empty, unless it is required."""

    __slots__ = ("raw",)

    def __init__(self, value: object) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    @classmethod
    def parse(cls, text: str) -> "Fields":
        try:
            return cls(orjson.loads(text))
        except orjson.JSONDecodeError:
            pass
        # orjson refuses half a surrogate pair, and a shopper's cut-off name must not hide a charge.
        try:
            return cls(json.loads(text))
        except (ValueError, RecursionError):
            return cls(None)

    def __bool__(self) -> bool:
        return bool(self.raw)

    def child(self, key: str) -> "Fields":
        return Fields(self.raw.get(key))

    def children(self, key: str) -> list["Fields"]:
        values = self.raw.get(key)
        return [Fields(value) for value in values] if isinstance(values, list) else []

    def text(self, key: str, longest: int = LONGEST_TEXT) -> str:
        value = self.raw.get(key)
        return storable(value[:longest]) if isinstance(value, str) else ""

    def reference(self, key: str) -> str:
        """The id at `key`, or that of the object expanded there. Never shortened or repaired."""
        value = self.raw.get(key)
        if isinstance(value, dict):
            value = value.get("id")
        return value if isinstance(value, str) and _REFERENCE.fullmatch(value) else ""

    def time(self, key: str) -> datetime | None:
        """Unix seconds, or ISO 8601 with an offset."""
        value: Any = self.raw.get(key)
        try:
            if type(value) is int:
                moment = datetime.fromtimestamp(value, UTC)
            else:
                moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if _EARLIEST < moment < _LATEST else None
        except (TypeError, ValueError, OverflowError, OSError):
            return None

    def required_reference(self, key: str) -> str:
        if reference := self.reference(key):
            return reference
        raise Unreadable(f"{key} is not an id")

    def required_amount(self, key: str) -> int:
        value = self.raw.get(key)
        if isinstance(value, str) and value.isdecimal() and len(value) < 20:
            value = int(value)
        if type(value) is int and 0 <= value <= LARGEST_AMOUNT:
            return value
        raise Unreadable(f"{key} is not an amount")

    def required_currency(self) -> str:
        if _CURRENCY.fullmatch(currency := self.text("currency")):
            return currency
        raise Unreadable("currency is not a currency code")

    def required_url(self) -> str:
        """Storefronts send shoppers there, so no `javascript:`."""
        url = self.text("url", LONGEST_ACTION)
        if len(url) < LONGEST_ACTION and _WEB_URL.fullmatch(url):
            return url
        raise Unreadable("url is not a web address")

    def untouched(self) -> dict[str, Any]:
        """The whole object, for the provider's own browser library, if it can be stored as is."""
        try:
            text = orjson.dumps(self.raw).decode()
        except orjson.JSONEncodeError as error:
            raise Unreadable("the action cannot be stored") from error
        if len(text) > LONGEST_ACTION or "\\u0000" in text:
            raise Unreadable("the action cannot be stored")
        copy: dict[str, Any] = orjson.loads(text)
        return copy
