"""One box for everything that names a payment. Each way of finding one is an index lookup."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from babel.numbers import NumberFormatError, parse_decimal
from django.db.models import Q, QuerySet
from django.db.models.fields.json import KT

from backoffice.paging import PAGE_ROWS
from payments.models import Attempt, Dispute, Event, IdempotencyKey, Operation, Payment
from payments.money import EXPONENTS
from reconciliation.models import ReportRow
from webhooks.models import WebhookEvent

# No id, key or reference is longer.
LONGEST_QUERY = 255
# "5" is 500 cents but also 5,000 fils, and the index has no currency. So when none is given, only
# this many payments of each such figure are read, or a search for dinars would read every 50 euros.
LATEST_OF_A_FIGURE = 1_000
_AMOUNT = re.compile(r"([A-Z]{3})? ?[-€$£¥]{0,2} ?(\d[\d.,]{0,17}) ?[€$£¥]? ?([A-Z]{3})?", re.ASCII)
_LAST4 = re.compile(r"[*•.…x ]*(\d{4})", re.ASCII)


@dataclass
class Found:
    # Exact matches first.
    payments: list[Payment] = field(default_factory=list)
    how: dict[str, str] = field(default_factory=dict)
    more: bool = False
    # Older payments may have this amount too, which giving its currency would find.
    needs_currency: bool = False
    # For a charge that only the provider knows of.
    rows: list[ReportRow] = field(default_factory=list)


def find(query: str) -> Found:
    found = Found()
    if not 0 < len(query) <= LONGEST_QUERY or "\0" in query:
        return found
    of_amount, found.needs_currency = _by_amount(query)
    for how, ids in (*_by_name(query), *_by_card(query), ("Amount", of_amount), *_by_start(query)):
        for payment_id in filter(None, ids):
            found.how.setdefault(payment_id, how)
    shown = list(found.how)[:PAGE_ROWS]
    payments = Payment.objects.prefetch_related("storefront").in_bulk(shown)
    found.payments, found.more = [payments[pk] for pk in shown], len(found.how) > PAGE_ROWS
    named = Q(payment_reference=query) | Q(payment_reference="", charge_reference=query)
    rows = ReportRow.objects.filter(named).prefetch_related("report", "mismatches")
    found.rows = list(rows[:PAGE_ROWS])
    return found


def _ids(rows: QuerySet[Any], column: str = "payment") -> list[str]:
    return list(rows.values_list(column, flat=True)[: PAGE_ROWS + 1])


def _by_name(query: str) -> Iterator[tuple[str, list[str]]]:
    spellings = {query, query.upper(), query.lower(), query.removeprefix("#")}
    yield "Order reference", _ids(Payment.objects.filter(reference__in=spellings), "pk")
    yield "Our id", _ids(Payment.objects.filter(pk=query), "pk")
    for model in (Attempt, Operation, Dispute, Event):
        yield "Our id", _ids(model.objects.filter(id=query))
    for call in (Attempt, Operation, Dispute):
        yield "Provider's id", _ids(call.objects.filter(provider_reference=query))
    yield "Provider's id", _ids(Attempt.objects.filter(charge_reference=query))
    yield "Webhook's id", _ids(WebhookEvent.objects.filter(event_id=query))
    yield "Idempotency key", _ids(IdempotencyKey.objects.filter(key=query))


def _by_card(query: str) -> Iterator[tuple[str, list[str]]]:
    if match := _LAST4.fullmatch(query):
        cards = Payment.objects.alias(last4=KT("card__last4")).filter(card__isnull=False)
        yield "Last four digits", _ids(cards.filter(last4=match[1]).order_by("-created_at"), "pk")


def _by_amount(query: str) -> tuple[list[str], bool]:
    """The newest first, and whether older payments were left unread."""
    if not (match := _AMOUNT.fullmatch(query.upper())):
        return [], False
    currency, matches, cut_short = match[1] or match[3], [], False
    for amount, currencies in _minor_units(match[2], currency).items():
        same = Payment.objects.filter(amount=amount).order_by("-created_at")
        read = same.filter(currency=currency)[: PAGE_ROWS + 1] if currency else same
        latest = read.values_list("created_at", "pk", "currency")[:LATEST_OF_A_FIGURE]
        matches += [(at, pk) for at, pk, code in latest if code in currencies]
        cut_short |= len(latest) == LATEST_OF_A_FIGURE
    return [pk for _, pk in sorted(matches, reverse=True)[: PAGE_ROWS + 1]], cut_short


def _minor_units(number: str, currency: str | None) -> dict[int, list[str]]:
    """What the number comes to in each currency, with a decimal point or a decimal comma."""
    readings: list[Decimal] = []
    for locale in ("en", "de"):
        with suppress(NumberFormatError):
            readings.append(parse_decimal(number, locale, strict=True))
    amounts = defaultdict(list)
    for major in dict.fromkeys(readings):
        for code, exponent in EXPONENTS.items():
            minor = major.scaleb(exponent)
            if currency in (None, code) and minor == int(minor):
                amounts[int(minor)].append(code)
    return amounts


def _by_start(query: str) -> Iterator[tuple[str, list[str]]]:
    # The index follows the database's collation, so it can serve a range but not LIKE.
    following = Payment.objects.filter(reference__gt=query).order_by("reference")
    pairs = following.values_list("pk", "reference")[: PAGE_ROWS + 1]
    yield "Start of the order reference", [pk for pk, text in pairs if text.startswith(query)]
