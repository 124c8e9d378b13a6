"""Past payments written straight into our books, and report files written as providers do."""

import csv
import io
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.management import call_command

from payments.ids import new_id
from payments.models import Attempt, Dispute, Operation, Payment, Storefront
from payments.money import Money
from reconciliation.mismatches import open_mismatches

NOON = datetime(2026, 3, 27, 12, tzinfo=UTC)  # Two days before European clocks go forward.
DAY = timedelta(days=1)
FEE = 30
_serial = count(1)


@dataclass(frozen=True)
class Line:
    """One movement as a provider would report it."""

    kind: str = "capture"
    amount: int = 5_000
    currency: str = "EUR"
    at: datetime = NOON
    payment: str = ""
    reference: str = ""
    attempt: str = ""
    operation: str = ""
    order: str = ""
    payout: str = ""
    id: str = ""

    def but(self, **changes):
        return replace(self, **changes)

    def again(self, **changes):
        """Another transaction like this one."""
        return replace(self, **{"id": fresh("txn_"), "reference": fresh("re_")} | changes)

    @property
    def gross(self):
        return self.amount if self.kind == "capture" else -self.amount

    def major(self, amount):
        return f"{Money(amount, self.currency).major:f}"


def fresh(prefix):
    return f"{prefix}{next(_serial):013}"


def stranger(**fields):
    """A charge that another system made."""
    return Line(id=fresh("txn_"), payment=fresh("pi_"), reference=fresh("re_"), **fields)


class Books:
    def __init__(self, provider):
        self.provider = provider
        self.storefront = Storefront.objects.get_or_create(name="past")[0]

    def charge(self, amount=5_000, currency="EUR", at=NOON, captured=None, reference=None):
        line = stranger(amount=captured or amount, currency=currency, at=at, order=fresh("order-"))
        line = line.but(payment=reference or line.payment)
        shared = {"provider": self.provider, "provider_reference": line.payment, "created_at": at}
        payment = Payment.objects.create(
            id=new_id("pay"),
            storefront=self.storefront,
            reference=line.order,
            amount=amount,
            currency=currency,
            amount_captured=line.amount,
            status="captured",
            capture_mode="automatic",
            **shared,
        )
        attempt = Attempt.objects.create(
            id=new_id("att"),
            payment=payment,
            position=0,
            status="authorized",
            won_at=at,
            amount_authorized=amount,
            amount_captured=line.amount,
            charge_reference=charge_of(line),
            **shared,
        )
        return self._operation(line.but(attempt=attempt.id))

    def refund(self, charge, amount, at=NOON):
        return self._operation(charge.again(kind="refund", amount=amount, at=at))

    def dispute(self, charge, at=NOON):
        line = charge.again(kind="chargeback", at=at, reference=fresh("du_"), operation="")
        Dispute.objects.create(
            id=new_id("dis"),
            payment_id=Attempt.objects.get(pk=line.attempt).payment_id,
            attempt_id=line.attempt,
            provider_reference=line.reference,
            amount=line.amount,
            currency=line.currency,
            status="lost",
            **dict.fromkeys(("withdrawn_at", "as_of", "created_at"), at),
        )
        return line

    def _operation(self, line):
        named = line.kind == "refund" or self.provider == "adyen"
        operation = Operation.objects.create(
            id=new_id("op"),
            payment_id=Attempt.objects.get(pk=line.attempt).payment_id,
            attempt_id=line.attempt,
            kind=line.kind,
            origin="storefront",
            amount=line.amount,
            status="succeeded",
            provider_reference=line.reference if named else "",
            created_at=line.at,
            succeeded_at=line.at,
        )
        return line.but(operation=operation.id)


def charge_of(line):
    return line.payment.replace("pi_", "ch_")


def itemized(line):
    return {
        "balance_transaction_id": line.id,
        "created_utc": f"{line.at:%F %T}",
        "currency": line.currency.lower(),
        "gross": line.major(line.gross),
        "fee": line.major(FEE),
        "net": line.major(line.gross - FEE),
        "reporting_category": {"capture": "charge", "chargeback": "dispute"}.get(
            line.kind, line.kind
        ),
        "description": line.order,
        "source_id": charge_of(line) if line.kind == "capture" else line.reference,
        "payment_intent_id": line.payment,
        "payment_metadata[chargeonce_attempt]": line.attempt,
        "customer_facing_amount": line.major(line.gross),
        "customer_facing_currency": line.currency.lower(),
        "automatic_payout_id": line.payout,
    }


def default_columns(line):
    return dict(list(itemized(line).items())[:8])


def history(line):
    row = itemized(line)
    return {
        "id": line.id,
        "Type": "adjustment" if line.kind == "chargeback" else row["reporting_category"],
        "Source": row["source_id"],
        "Amount": row["gross"].replace(".", ","),
        "Fee": row["fee"].replace(".", ","),
        "Net": row["net"].replace(".", ","),
        "Currency": row["currency"],
        "Created (UTC)": f"{line.at:%F %R}",
    }


def payments_list(line):
    return {
        "id": charge_of(line),
        "Created date (UTC)": f"{line.at:%F %T}",
        "Amount": line.major(line.amount),
        "Currency": line.currency.lower(),
        "Captured": str(line.kind == "capture").lower(),
        "Status": "Paid" if line.kind == "capture" else "Failed",
    }


def _adyen(line, time, modification):
    local = line.at.astimezone(ZoneInfo("Europe/Amsterdam"))
    return {
        "Merchant Account": settings.PROVIDERS["adyen"]["OPTIONS"]["merchant_account"],
        "Psp Reference": line.payment,
        "Merchant Reference": line.attempt,
        "Merchant Order Reference": line.order,
        time: f"{local:%F %T}",
        "TimeZone": local.tzname(),
        modification: line.reference,
    }


def accounting(line):
    types = {"capture": "SentForSettle", "refund": "SentForRefund", "chargeback": "Chargeback"}
    return _adyen(line, "Booking Date", "Modification Psp Reference") | {
        "Record Type": types.get(line.kind, line.kind),
        "Payment Currency": line.currency,
        "Captured (PC)": line.major(line.gross),
    }


def settlement(line):
    types = {"capture": "Settled", "refund": "Refunded", "payout": "MerchantPayout"}
    net = line.gross - (FEE if line.payment else 0)
    return _adyen(line, "Creation Date", "Modification Reference") | {
        "Type": types.get(line.kind, line.kind),
        "Gross Currency": line.currency,
        "Gross Debit (GC)": line.major(-line.gross) if line.gross < 0 else "",
        "Gross Credit (GC)": line.major(line.gross) if line.gross >= 0 else "",
        "Net Currency": line.currency,
        "Net Debit (NC)": line.major(-net) if net < 0 else "",
        "Net Credit (NC)": line.major(net) if net >= 0 else "",
        "Batch Number": line.payout or "1",
    }


FULL_LAYOUT = {"stripe": itemized, "adyen": accounting}


def as_csv(layout, lines, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, layout(Line()), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(map(layout, lines))
    return text.getvalue()


def command(name, *arguments):
    output = io.StringIO()
    call_command(name, *map(str, arguments), "--json", stdout=output)
    return json.loads(output.getvalue().splitlines()[-1])


def queue():
    return sorted(open_mismatches().values_list("kind", flat=True))
