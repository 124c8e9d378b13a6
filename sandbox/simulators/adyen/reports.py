"""Adyen's payment accounting and settlement details reports, written from the ledger."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

from sandbox.simulators import credentials
from sandbox.simulators.adyen.records import ZONE, local
from sandbox.simulators.ledger import Payout, Row
from sandbox.simulators.wire import Json, Response

if TYPE_CHECKING:
    from sandbox.simulators.adyen.account import AdyenAccount

DOWNLOADS = f"/reports/download/MerchantAccount/{credentials.ADYEN_MERCHANT_ACCOUNT}/"
DAILY_NAME = "payments_accounting_report_%Y_%m_%d.csv"
ACCOUNTING_COLUMNS = (
    "Company Account,Merchant Account,Psp Reference,Merchant Reference,Payment Method,"
    "Booking Date,TimeZone,Main Currency,Main Amount,Record Type,Payment Currency,Received (PC),"
    "Authorised (PC),Captured (PC),Settlement Currency,Payable (SC),Commission (SC),Markup (SC),"
    "Scheme Fees (SC),Interchange (SC),Processing Fee Currency,Processing Fee (FC),"
    "Payment Method Variant,Modification Merchant Reference,Modification Psp Reference,"
    "Exchange Rate,Original Amount,Merchant Order Reference"
)
SETTLEMENT_COLUMNS = (
    "Company Account,Merchant Account,Psp Reference,Merchant Reference,Payment Method,"
    "Creation Date,TimeZone,Type,Modification Reference,Gross Currency,Gross Debit (GC),"
    "Gross Credit (GC),Exchange Rate,Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC),"
    "Markup (NC),Scheme Fees (NC),Interchange (NC),Payment Method Variant,"
    "Modification Merchant Reference,Batch Number,"
) + ",".join(f"Reserved{number}" for number in range(4, 11))

# Each kind of row as its record type, and the signs of its moves in the columns below.
REGISTERS = ("Received (PC)", "Authorised (PC)", "Captured (PC)")
RECORDS = {
    "received": ("Received", (1, 0, 0)),
    "authorized": ("Authorised", (-1, 1, 0)),
    "refused": ("Refused", (-1, 0, 0)),
    "error": ("Error", (-1, 0, 0)),
    "canceled": ("Cancelled", (0, -1, 0)),
    "expired": ("Expired", (0, -1, 0)),
    "capture": ("SentForSettle", (0, -1, 1)),
    "capture_failed": ("CaptureFailed", (0, 1, -1)),
    "refund": ("SentForRefund", (0, 0, -1)),
    "refund_failed": ("RefundFailed", (0, 0, 1)),
    "chargeback": ("Chargeback", (0, 0, 0)),
    "chargeback_reversed": ("ChargebackReversed", (0, 0, 0)),
    "second_chargeback": ("SecondChargeback", (0, 0, 0)),
}
PAID_OUT_RECORDS = {"capture": ("Settled", (0, 0, -1)), "refund": ("Refunded", (0, 0, 1))}
SETTLEMENT_TYPES = {kind: name for kind, (name, _) in (RECORDS | PAID_OUT_RECORDS).items()} | {
    "refund_failed": "RefundedReversed",
    "fee": "Fee",
    "reserve": "ReserveAdjustment",
    "adjustment": "DepositCorrection",
    "payout": "MerchantPayout",
}


def daily_name(day: date) -> str:
    return day.strftime(DAILY_NAME)


def batch_name(payout: Payout) -> str:
    return f"settlement_detail_report_batch_{payout.number}.csv"


def midnight(day: date) -> float:
    return datetime.combine(day, time(), ZONE).timestamp()


def _day_in(name: str) -> date | None:
    try:
        return datetime.strptime(name, DAILY_NAME).replace(tzinfo=ZONE).date()
    except ValueError:
        return None


def _csv(columns: str, lines: Iterable[Json]) -> Response:
    file = io.StringIO()
    writer = csv.DictWriter(file, columns.split(","), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return Response(200, file.getvalue().encode(), {"Content-Type": "text/csv; charset=utf-8"})


class Reports:
    def __init__(self, account: "AdyenAccount") -> None:
        self._account = account
        self._major = account.pricing.major

    def download(self, name: str) -> Response:
        account, day = self._account, _day_in(name)
        if day and (day < local(account.now()).date() or day in account.published):
            return _csv(ACCOUNTING_COLUMNS, self._accounting(day))
        for payout in account.ledger.payouts.records:
            if name == batch_name(payout):
                rows = [row for row in payout.rows.records if row.listed]
                return _csv(SETTLEMENT_COLUMNS, (self._settlement_line(r, payout) for r in rows))
        return Response.html("<html><body>Not Found</body></html>", 404)

    def _accounting(self, day: date) -> Iterator[Json]:
        ledger = self._account.ledger
        period = midnight(day), midnight(day + timedelta(days=1))
        for row in ledger.rows.between(*period):
            if row.listed and row.kind in RECORDS:
                yield self._accounting_line(row, row.created, *RECORDS[row.kind])
        for payout in ledger.payouts.between(*period):
            for row in payout.rows.records:
                if row.listed and row.kind in PAID_OUT_RECORDS:
                    line = self._accounting_line(row, payout.created, *PAID_OUT_RECORDS[row.kind])
                    yield line | {"Main Amount": abs(line["Payable (SC)"])}

    def _line(self, row: Row, moment: float) -> Json:
        """The cells that both reports have, under each report's names."""
        booked = local(moment)
        written = booked.strftime("%Y-%m-%d %H:%M:%S")
        line: Json = {
            "Company Account": credentials.ADYEN_COMPANY_ACCOUNT,
            "Merchant Account": credentials.ADYEN_MERCHANT_ACCOUNT,
            "Booking Date": written,
            "Creation Date": written,
            "TimeZone": booked.tzname(),
        }
        if row.payment:
            payment = self._account.books.payments.by_id[row.payment.id]
            line |= {
                "Psp Reference": payment.id,
                "Merchant Reference": payment.merchant_reference,
                "Merchant Order Reference": payment.order,
                "Payment Method": payment.card.brand,
                "Payment Method Variant": payment.card.brand,
            }
        if row.part:
            line |= {
                "Modification Psp Reference": row.part.id,
                "Modification Reference": row.part.id,
                "Modification Merchant Reference": row.part.reference,
            }
        if row.payment and row.gross:
            decimals = self._account.pricing.decimals
            shift = decimals(row.currency) - decimals(row.settlement_currency)
            line["Exchange Rate"] = f"{row.rate.scaleb(shift):f}" if row.rate else "1"
        if row.fee:
            fee = self._major(row.fee, row.settlement_currency)
            line |= {"Commission (SC)": fee, "Commission (NC)": fee}
        return line

    def _accounting_line(self, row: Row, moment: float, name: str, signs: tuple[int, ...]) -> Json:
        amount, settlement = self._major(row.amount, row.currency), row.settlement_currency
        line = self._line(row, moment) | {
            "Record Type": name,
            "Main Currency": settlement,
            "Main Amount": self._major(round(row.amount * (row.rate or 1)), settlement),
            "Payment Currency": row.currency,
            "Original Amount": amount,
        }
        line |= {
            column: sign * amount for column, sign in zip(REGISTERS, signs, strict=True) if sign
        }
        if row.part and row.kind != "canceled":
            line |= {
                "Settlement Currency": settlement,
                "Payable (SC)": self._major(row.net, settlement),
            }
        return line

    def _settlement_line(self, row: Row, payout: Payout) -> Json:
        net_column = "Net Credit (NC)" if row.net >= 0 else "Net Debit (NC)"
        line = self._line(row, row.created) | {
            "Type": SETTLEMENT_TYPES[row.kind],
            "Batch Number": payout.number,
            "Net Currency": payout.currency,
            net_column: self._major(abs(row.net), payout.currency),
        }
        if row.payment is None:
            return line | {"Modification Reference": f"{line['Type']}, batch {payout.number}"}
        gross_column = "Gross Credit (GC)" if row.gross >= 0 else "Gross Debit (GC)"
        gross = self._major(row.amount, row.currency)
        return line | {"Gross Currency": row.currency, gross_column: gross}
