"""Every page, filter and search of the back office, for a database that `seed` has filled."""

from datetime import date, timedelta
from typing import NamedTuple

from django.utils import timezone

from payments.models import Dispute, Payment
from reconciliation.models import Mismatch, Payout, Report

# A filter that finds nothing in a long table stops early and says so.
_NOTHING = "Nothing matches|That is all among"
_AN_AMOUNT = 'class="amount">-?[1-9]'


class Page(NamedTuple):
    path: str
    # A regular expression for what it must show. A page without its rows would be quick.
    shows: str


def pages(payments: int) -> dict[str, Page]:
    middle = Payment.objects.filter(status="captured", reference__gte=f"order-{payments // 2}")
    payment, day = middle.order_by("reference")[0], timezone.now().date() - timedelta(days=45)
    return {
        "home": Page("", r">[1-9]\d* in all<"),
        **_lists(),
        **_searches(payment),
        **_filters(day),
        **_records(payment, day),
    }


def _tag(text: str) -> str:
    """In a row, as opposed to the choices of a filter."""
    return f">{text}</span></td>"


def _cell(text: str) -> str:
    return f"<td>{text}</td>"


def _time_on(day: date) -> str:
    return f'<time title="{day} '


def _lists() -> dict[str, Page]:
    is_disputed = Dispute.objects.filter(status="needs_response").exists()
    shown = {
        "payments/payment": _cell("Benchmark shop"),
        "payments/operation": _tag("Succeeded"),
        "payments/dispute": _cell("Fraudulent") if is_disputed else "No open disputes",
        "payments/storefront": ">Benchmark shop</a>",
        "webhooks/webhookevent": _tag("Nothing new"),
        "webhooks/delivery": _tag("Delivered"),
        "backoffice/auditentry": _cell("Sign in"),
        "reconciliation/mismatch": _tag("Open"),
        "reconciliation/report": _tag("Imported"),
        "reconciliation/reportrow": _cell("Capture"),
        "reconciliation/payout": "<code>po_",
        "backoffice/decision": "Nothing awaits approval",
        "payments/providerstate": "Taking payments",
        "auth/user": _tag("Administrator"),
    }
    return {path: Page(f"{path}/", shows) for path, shows in shown.items()}


def _searches(payment: Payment) -> dict[str, Page]:
    found = f">{payment.reference}</a>"
    searches = {
        "reference": (payment.reference, found),
        "start of a reference": ("order-", _cell("Start of the order reference")),
        "provider's id": (payment.provider_reference, found),
        "key": (payment.reference.replace("order", "key"), found),
        "amount": ("5.00", _cell("Amount")),
        "last four": ("4242", _cell("Last four digits")),
        "nothing": ("no-such-thing", "Nothing matches"),
    }
    return {
        f"search: {name}": Page(f"search/?q={query}", shows)
        for name, (query, shows) in searches.items()
    }


def _filters(day: date) -> dict[str, Page]:
    on_day, that_day = f"from={day}&to={day}", _time_on(day)
    listed, rows = "payments/payment/?", "reconciliation/reportrow/?"
    return {
        "payments: deep page": Page(
            f"{listed}after={day}T00:00Z&row=pay", _time_on(day - timedelta(days=1))
        ),
        "payments: one day": Page(f"{listed}{on_day}", that_day),
        "payments: refunded": Page(f"{listed}status=refunded", _tag("Refunded")),
        "payments: in doubt": Page(f"{listed}status=in_doubt", _tag("Unknown")),
        "payments: rare currency": Page(
            f"{listed}currency=JPY&provider=adyen&status=captured", " JPY</span>"
        ),
        "payments: absent currency": Page(f"{listed}currency=CHF", _NOTHING),
        "refunds: failed": Page("payments/operation/?status=failed", _NOTHING),
        "disputes: all": Page("payments/dispute/?status=", _tag("Lost")),
        "webhooks: one day": Page(f"webhooks/webhookevent/?{on_day}", that_day),
        "webhooks: parked": Page("webhooks/webhookevent/?queue=parked", _NOTHING),
        "webhooks: absent status": Page("webhooks/webhookevent/?status=doubted", _NOTHING),
        "deliveries: pending": Page("webhooks/delivery/?status=pending", _NOTHING),
        "mismatches: all": Page("reconciliation/mismatch/?status=", _tag("Resolved")),
        "rows: unverified": Page(f"{rows}finding=unverified", _NOTHING),
        "rows: one day": Page(f"{rows}provider=adyen&{on_day}", that_day),
    }


def _records(payment: Payment, day: date) -> dict[str, Page]:
    mismatches = list(Mismatch.objects.filter(status="open")[:10])
    ticked = "&".join(f"id={mismatch.pk}" for mismatch in mismatches)
    report, payout = Report.objects.earliest("pk"), Payout.objects.latest("paid_at")
    return {
        "payment": Page(f"payments/payment/{payment.pk}/", payment.provider_reference),
        "evidence": Page(f"payments/payment/{payment.pk}/evidence/", payment.provider_reference),
        "refund form": Page(f"act/refund/?id={payment.pk}", "At most [1-9]"),
        "mismatch": Page(f"reconciliation/mismatch/{mismatches[0].pk}/", mismatches[0].summary),
        "bulk preview": Page(f"act/write-off/?{ticked}", "Write off [1-9]"),
        "report": Page(f"reconciliation/report/{report.pk}/", ">Imported<"),
        "payout": Page(f"reconciliation/payout/{payout.pk}/", _AN_AMOUNT),
        "month end": Page(f"month/?month={day:%Y-%m}", _AN_AMOUNT),
        "day": Page(f"day/stripe/{day}/", "Matched</dt><dd>[1-9]"),
    }
