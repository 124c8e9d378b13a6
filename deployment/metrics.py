"""Prometheus metrics. All are read from the database, so any web process on any host gives the
same figures, and they include the workers' calls."""

import hmac
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from backoffice import unknowns
from backoffice.models import Heartbeat
from payments import health, providers
from payments.models import Exchange, Pause, Payment
from reconciliation import coverage, mismatches
from reconciliation.models import Mismatch, Schedule
from webhooks.models import Delivery, WebhookEvent

CALL_WINDOW = timedelta(minutes=5)
# On a busy system the window is cut short at this many calls, to keep a scrape cheap.
MOST_CALLS = 10_000
QUANTILES = (0.5, 0.95, 0.99)
# A decline (402) is everyday business. A refused key (401, 403) or a rate limit (429) is not.
COUNTED_APART = (401, 402, 403, 429)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "").encode()
    tokens = [f"Bearer {token.strip()}".encode() for token in settings.METRICS_TOKENS if token]
    if not any(hmac.compare_digest(given, token) for token in tokens):
        text = "Set METRICS_TOKEN, and send it as Authorization: Bearer <token>.\n"
        headers = {"WWW-Authenticate": "Bearer"}
        return HttpResponse(text, status=401, content_type="text/plain", headers=headers)
    return HttpResponse(generate_latest(_Figures()), content_type=CONTENT_TYPE_LATEST)


class _Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _backlogs()
        yield from _provider_calls()
        yield from _conditions()
        yield from _reconciliation()


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"chargeonce_{name}", text, labels=labels)
    for key, value in values.items():
        gauge.add_metric([str(part) for part in (key if isinstance(key, tuple) else [key])], value)
    return gauge


def _age(rows: QuerySet[Any], field: str) -> float:
    oldest: datetime | None = rows.aggregate(oldest=Min(field))["oldest"]
    return max((timezone.now() - oldest).total_seconds(), 0) if oldest else 0


def _backlogs() -> Iterator[Metric]:
    unknown = {"authorization": unknowns.attempts(), "operation": unknowns.operations()}
    counts: dict[str, float] = {what: rows.count() for what, rows in unknown.items()}
    yield _gauge("unknown_outcomes", "Calls whose outcome is unknown.", ["call"], counts)
    ages = {what: _age(rows, "created_at") for what, rows in unknown.items()}
    yield _gauge("oldest_unknown_seconds", "Age of the oldest unknown outcome.", ["call"], ages)
    now = timezone.now()
    deliverable = Delivery.objects.exclude(storefront__webhook_url="")
    queues: dict[str, QuerySet[Any]] = {
        "payments": Payment.objects.all(),
        "webhooks": WebhookEvent.objects.all(),
        "deliveries": deliverable,
    }
    lags = {name: _age(rows.filter(due_at__lte=now), "due_at") for name, rows in queues.items()}
    yield _gauge("backlog_age_seconds", "How overdue the oldest waiting work is.", ["queue"], lags)
    # A delivery that fails is not overdue: it waits for its next try.
    waited = _age(deliverable.filter(due_at__isnull=False), "queued_at")
    yield _gauge("oldest_undelivered_seconds", "Age of the oldest open delivery.", [], {(): waited})


def _outcome(status: int | None) -> str:
    if not status:
        return "no_answer"
    return str(status) if status in COUNTED_APART else f"{status // 100}xx"


def _provider_calls() -> Iterator[Metric]:
    since = timezone.now() - CALL_WINDOW
    latest = Exchange.objects.order_by("-pk")[:MOST_CALLS]
    outcomes: Counter[tuple[str, str]] = Counter()
    durations = defaultdict(list)
    for name, status, ms, at in latest.values_list(
        "provider", "status", "duration_ms", "started_at"
    ):
        if at >= since:
            outcomes[name, _outcome(status)] += 1
            durations[name].append(ms / 1000)
    yield _gauge(
        "provider_calls", "Calls in the last 5 minutes.", ["provider", "outcome"], dict(outcomes)
    )
    latencies = {
        (name, quantile): sorted(seconds)[int(quantile * len(seconds))]
        for name, seconds in durations.items()
        for quantile in QUANTILES
    }
    text = "How long calls took in the last 5 minutes."
    yield _gauge("provider_latency_seconds", text, ["provider", "quantile"], latencies)


def _conditions() -> Iterator[Metric]:
    now, names = health.conditions(), list(providers.configured())
    paused = {scope: float(scope in now.paused) for scope in (Pause.EVERYTHING, *names)}
    yield _gauge("paused", "1 while staff have paused new payments.", ["scope"], paused)
    avoided = {name: float(now.avoids(name)) for name in names}
    yield _gauge("provider_avoided", "1 while it is passed over.", ["provider"], avoided)
    seen = {beat.process: beat.seen_at.timestamp() for beat in Heartbeat.objects.all()}
    beats = {process: seen.get(process, 0) for process in Heartbeat.Process.values}
    yield _gauge("heartbeat_timestamp_seconds", "When it was last heard.", ["process"], beats)


def _reconciliation() -> Iterator[Metric]:
    kinds = mismatches.open_mismatches().values_list("kind").annotate(Count("pk")).order_by()
    counts = dict.fromkeys(Mismatch.Kind.values, 0) | dict(kinds)
    yield _gauge("open_mismatches", "What waits for finance staff.", ["kind"], counts)
    runs = dict(Schedule.objects.filter(error="").values_list("provider", "finished_at"))
    ends = {name: end.timestamp() if (end := runs.get(name)) else 0 for name in settings.PROVIDERS}
    text = "When the latest nightly run ended, or 0 if it failed."
    yield _gauge("last_reconciliation_timestamp_seconds", text, ["provider"], ends)
    text = "Overdue reports and runs, and mismatch rates that point to a fault."
    yield _gauge("reconciliation_alerts", text, [], {(): len(coverage.alerts())})
