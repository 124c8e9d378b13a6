"""Fills an empty, throwaway database with payments and their rows, in set-based SQL.

Payment number n has the order reference "order-n" and the idempotency key "key-n". Of each 1,000,
about 880 are captured, 25 refunded, 80 declined and 15 cancelled, and two have a dispute. The
newest ten are unknown. Nothing is due, so workers leave all of them alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from backoffice import totals as daily_totals
from payments import storefronts
from payments.models import (
    Attempt,
    Dispute,
    Event,
    Exchange,
    IdempotencyKey,
    Operation,
    Payment,
    Storefront,
)
from payments.providers.reports import reports_of
from reconciliation import calendar, payouts, totals
from reconciliation.models import Day, Mismatch, Report, ReportRow
from webhooks.models import Delivery, WebhookEvent

# Chance comes from hashes of the payment's number, so that every run gives the same mix.
_PLAN = """
    CREATE TEMPORARY TABLE plan ON COMMIT DROP AS
    SELECT n, at, provider, currency, status, status IN ('captured', 'refunded') AS paid,
        lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0')
            || lpad(to_hex(n), 16, '0') AS id,
        CASE provider WHEN 'stripe' THEN 'pi_' || left(md5(n::text), 24)
            ELSE upper(left(md5(n::text), 16)) END AS psp,
        (5 + abs(hashint4(n + 1) %% 20) * abs(hashint4(-n) %% 12)) * 100 - n %% 2 AS amount,
        jsonb_build_object('brand', CASE n %% 3 WHEN 0 THEN 'mastercard' ELSE 'visa' END,
            'last4', lpad((luck * n::bigint %% 9973)::text, 4, '0'), 'token', '', 'customer', ''
        ) AS card,
        luck BETWEEN 500 AND 501 AND status = 'captured' AS disputed
    FROM generate_series(1, %(payments)s) AS n,
        LATERAL (SELECT abs(hashint4(n) %% 1000) AS luck) AS chance,
        LATERAL (SELECT
            %(start)s::timestamptz + %(step)s::interval * n AS at,
            CASE WHEN n %% 10 < %(stripe_tenths)s THEN 'stripe' ELSE 'adyen' END AS provider,
            CASE WHEN n %% 101 = 0 THEN 'JPY' WHEN n %% 11 = 0 THEN 'GBP'
                WHEN n %% 7 = 0 THEN 'USD' ELSE 'EUR' END AS currency,
            CASE WHEN n > %(payments)s - 10 THEN 'unknown' WHEN luck < 80 THEN 'failed'
                WHEN luck < 95 THEN 'canceled' WHEN luck < 120 THEN 'refunded'
                ELSE 'captured' END AS status
        ) AS drawn
"""
_INDEXES = """
    SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = ANY(%s::regclass[])
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
"""
_PAYMENT, _ATTEMPT = "'pay_' || id", "'att_' || id"
_CAPTURED = "CASE WHEN paid THEN amount ELSE 0 END"
_REFUNDED = "CASE status WHEN 'refunded' THEN amount ELSE 0 END"
_FAILURE = """CASE status
    WHEN 'failed' THEN '{"code": "card_declined", "retryable": false, "detail": "do_not_honor"}'
    WHEN 'canceled' THEN '{"code": "abandoned", "retryable": true, "detail": ""}' END::jsonb"""
_BODY = """'{"id": "' || psp || '", "amount": ' || amount || ', "status": "' || status || '"}'"""
# Each operation with the rows that it is drawn from, and how its ids and times differ.
_MOVES = {
    "capture": ("paid", "'op_' || id", "at"),
    "refund": ("status = 'refunded'", "'op_' || overlay(id PLACING 'f' FROM 13)", "at + '1 s'"),
}
_FILLED = (
    *(Payment, Attempt, Operation, Dispute, Exchange, Event, IdempotencyKey),
    *(WebhookEvent, Delivery, ReportRow),
)


def seed(payments: int, *, days: int = 90) -> str:
    """Spread over the days up to now. Returns their storefront's API key."""
    with _books(payments, days, stripe_tenths=7) as (storefront, api_key):
        _evidence(storefront.pk)
        _messages(storefront.pk)
        _reports()
    _add_up()
    return api_key


def seed_stripe_books(payments: int, *, days: int) -> None:
    """Only what reports are matched against, and all of it at Stripe."""
    with _books(payments, days, stripe_tenths=10):
        pass


@contextmanager
def _books(payments: int, days: int, *, stripe_tenths: int) -> Iterator[tuple[Storefront, str]]:
    if Payment.objects.exists():
        raise RuntimeError("This database has payments already.")
    storefront, api_key = storefronts.create("Benchmark shop")
    span = timedelta(days=days)
    plan: dict[str, Any] = {
        "payments": payments,
        "start": timezone.now() - span,
        "step": span / payments,
    }
    with transaction.atomic(), connection.cursor() as cursor, _unchecked(cursor):
        cursor.execute(_PLAN, plan | {"stripe_tenths": stripe_tenths})
        _payments(storefront.pk)
        _calls()
        yield storefront, api_key
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


@contextmanager
def _unchecked(cursor: Any) -> Iterator[None]:
    """Skips foreign keys, which hold by construction, and builds indexes once, at the end."""
    cursor.execute("SET LOCAL session_replication_role = replica")
    cursor.execute(_INDEXES, [[model._meta.db_table for model in _FILLED]])
    indexes = dict(cursor.fetchall())
    cursor.execute(f"DROP INDEX {', '.join(indexes)}")
    yield
    cursor.execute(";".join(indexes.values()))


def _insert(model: type[Model], where: str = "true", source: str = "plan", /, **sql: str) -> None:
    """One row for each in the plan. Columns that are not given take the model's defaults."""
    defaults = []
    for field in model._meta.concrete_fields:
        if field.column and field.column not in sql and not field.db_returning:
            sql[field.column] = "%s"
            defaults.append(field.get_db_prep_save(field.get_default(), connection))
    columns = ", ".join(map(connection.ops.quote_name, sql))
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({columns}) "
            f"SELECT {', '.join(sql.values())} FROM {source} WHERE {where}",
            defaults,
        )


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _payments(storefront: int) -> None:
    _insert(
        Payment,
        **_same("amount", "currency", "status", "provider", "card"),
        id=_PAYMENT,
        storefront_id=str(storefront),
        reference="'order-' || n",
        capture_mode="'automatic'",
        created_at="at",
        amount_captured=_CAPTURED,
        amount_refunded=_REFUNDED,
        amount_disputed="CASE WHEN disputed THEN amount ELSE 0 END",
        capture_status="CASE WHEN paid THEN 'succeeded' ELSE '' END",
        captured_at="CASE WHEN paid THEN at END",
        provider_reference="psp",
        failure=_FAILURE,
        version="3",
        revision="3",
    )
    _insert(
        Dispute,
        "disputed",
        **_same("amount", "currency"),
        id="'dis_' || id",
        payment_id=_PAYMENT,
        attempt_id=_ATTEMPT,
        provider_reference="'du_' || n",
        status="CASE WHEN at > now() - interval '9 days' THEN 'needs_response' ELSE 'lost' END",
        reason="'fraudulent'",
        respond_by="at + '10 days'",
        as_of="at",
        created_at="at",
    )


def _calls() -> None:
    sent = {"payment_id": _PAYMENT, "provider_key": "gen_random_uuid()", "send_count": "1"}
    _insert(
        Attempt,
        **sent,
        **_same("provider", "card"),
        **dict.fromkeys(["created_at", "first_sent_at", "last_sent_at", "called_at"], "at"),
        id=_ATTEMPT,
        position="0",
        status="CASE WHEN paid THEN 'authorized' ELSE status END",
        provider_reference="psp",
        charge_reference="CASE provider WHEN 'stripe' THEN 'ch_' || substr(psp, 4) ELSE '' END",
        failure=_FAILURE,
        won_at="CASE WHEN paid THEN at END",
        hold_expires_at="CASE WHEN paid THEN at + '7 days' END",
        amount_authorized=_CAPTURED,
        amount_captured=_CAPTURED,
        amount_refunded=_REFUNDED,
    )
    for kind, (where, operation, at) in _MOVES.items():
        _insert(
            Operation,
            where,
            **sent,
            **dict.fromkeys(["created_at", "succeeded_at"], at),
            id=operation,
            attempt_id=_ATTEMPT,
            kind=f"'{kind}'",
            origin="'system'" if kind == "capture" else "'storefront'",
            amount="amount",
            status="'succeeded'",
            provider_reference="''" if kind == "capture" else "'re_' || n",
        )


def _evidence(storefront: int) -> None:
    _insert(
        IdempotencyKey,
        id="'key_' || id",
        storefront_id=str(storefront),
        key="'key-' || n",
        fingerprint="md5(id)",
        created_at="at",
        payment_id=_PAYMENT,
        status_code="CASE WHEN paid THEN 201 WHEN status <> 'unknown' THEN 402 END",
        answer=_BODY,
    )
    for purpose, (where, call, at) in {"authorize": ("true", _ATTEMPT, "at"), **_MOVES}.items():
        _insert(
            Exchange,
            where,
            payment_id=_PAYMENT,
            provider="provider",
            call_id=call,
            purpose=f"'{purpose}'",
            method="'POST'",
            url="'/payments'",
            request_body="'amount=' || amount",
            status="200",
            response_body=_BODY,
            started_at=at,
            duration_ms="300",
        )


def _messages(storefront: int) -> None:
    _insert(
        Event,
        id="'evt_' || id",
        storefront_id=str(storefront),
        payment_id=_PAYMENT,
        type="'payment.' || status",
        body=_BODY,
        created_at="at",
        position="n",
    )
    _insert(
        Delivery,
        "true",
        Event._meta.db_table,
        event_id="serial",
        storefront_id="storefront_id",
        status="'delivered'",
        queued_at="created_at",
    )
    _insert(
        WebhookEvent,
        provider="provider",
        event_id="'evt_' || n",
        type="'payment.' || status",
        body=_BODY,
        received_at="at",
        processed_at="at",
        due_at="NULL",
        status="'stale'",
        payment_id=_PAYMENT,
    )


def _reports() -> None:
    """Rows that agree with our books, a payout a day, and a mismatch for each 2,000 payments."""
    for provider in ("stripe", "adyen"):
        report = Report.objects.create(provider=provider, name="seed", size=0, status="imported")
        for kind, (where, _, at) in _MOVES.items():
            amount, fee = ("amount", "25") if kind == "capture" else ("-amount", "0")
            _insert(
                ReportRow,
                f"{where} AND provider = '{provider}'",
                **_same("provider", "currency"),
                **dict.fromkeys(["kind", "type"], f"'{kind}'"),
                report_id=str(report.pk),
                line="n",
                key=f"'{kind}-' || n",
                occurred_at=at,
                amount=amount,
                fee=fee,
                net=f"{amount} - {fee}",
                net_currency="currency",
                payout="CASE WHEN at < current_date - 2 THEN 'po_' || at::date ELSE '' END",
                payment_reference="psp",
                reference="''" if kind == "capture" else "'re_' || n",
            )
    _insert(
        Mismatch,
        "paid AND mod(n, 2000) = 1",
        **_same("provider", "currency"),
        identity="id",
        kind="'amount_differs'",
        day="at::date",
        amount="100",
        summary="'The report shows another amount for order-' || n",
        created_at="at",
        payment_id=_PAYMENT,
        attempt_id=_ATTEMPT,
        status="CASE WHEN at > now() - interval '30 days' THEN 'open' ELSE 'resolved' END",
    )


@transaction.atomic
def _add_up() -> None:
    """The sums that reconciliation and beat would have kept, by their own code."""
    for report in Report.objects.all():
        reports = reports_of(report.provider)
        for date in calendar.live_days(reports, calendar.today(reports) - calendar.DAY):
            day = Day.objects.create(provider=reports.name, date=date, covered_by=report)
            totals.add_up(reports, day)
            day.fetched, day.counted, day.reconciled_at = True, True, timezone.now()
            day.save()
        payouts.add_up(reports.name, set(report.rows.values_list("payout", flat=True).distinct()))
    daily_totals.refresh(everything=True)
