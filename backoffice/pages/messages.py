"""Webhooks from providers, and deliveries to storefronts."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from backoffice import audit, cells, filters
from backoffice.cells import Code
from backoffice.listing import Column, Listing, extra, facts_of, moment, table
from backoffice.site import site
from payments.models import Storefront
from webhooks.models import Delivery, WebhookEvent


def _webhook_state(event: WebhookEvent) -> cells.Badge:
    return cells.Badge(event.get_status_display(), cells.status(event.status).tone)


@admin.register(WebhookEvent, site=site)
class Webhooks(Listing[WebhookEvent]):
    title = "Webhooks"
    empty = "None yet. In each provider's dashboard, point webhooks at /webhooks/<provider>."
    key, row_template = "id", "record"
    columns = [
        Column("Type", lambda row: cells.link(row, row.type)),
        Column("Provider", lambda row: row.provider.title()),
        Column("Status", _webhook_state),
        Column("What we made of it", lambda row: row.outcome),
        Column("Order", lambda row: row.payment and cells.order_link(row.payment)),
        moment("Received", "received_at"),
        extra("Event", lambda row: Code(row.event_id)),
    ]

    def rows(self) -> QuerySet[WebhookEvent]:
        return WebhookEvent.objects.defer("body").prefetch_related("payment")

    def filters(self) -> list[filters.Filter]:
        queues = {"waiting": Q(due_at__isnull=False), "parked": Q(status="parked")}
        choices = [(name, name.title()) for name in queues]
        return [
            filters.choice("queue", choices, special=queues, indexed=True),
            filters.choice("status", WebhookEvent.Status.choices),
            filters.provider(),
            *filters.period_by_serial(WebhookEvent, "received_at"),
        ]

    def describe(self, request: HttpRequest, row: WebhookEvent) -> dict[str, Any]:
        retries = [("Tries", row.tries), ("Next try (UTC)", row.due_at)]
        return {
            "title": f"Webhook: {row.type}",
            "facts": [*facts_of(self.columns[1:], row), *retries],
            "raw": row.body,
            "history": audit.history(row),
        }


_TRIES = [
    moment("Tried", "started_at"),
    Column("URL", lambda row: row.url),
    Column("Answer", lambda row: f"HTTP {row.status}" if row.status else "None"),
    Column("Detail", lambda row: row.error or row.reply_excerpt),
]


@admin.register(Delivery, site=site)
class Deliveries(Listing[Delivery]):
    title = "Deliveries"
    empty = "None yet. Give a storefront a webhook URL, and its events are sent there."
    key, row_template = "event_id", "record"
    columns = [
        Column("Event", lambda row: cells.link(row, row.event.type)),
        Column("Storefront", lambda row: row.storefront),
        Column("Status", lambda row: cells.status(row.status)),
        Column("Failed tries", lambda row: row.failures, numeric=True),
        Column("Order", lambda row: cells.order_link(row.event.payment)),
        moment("Queued", "queued_at"),
        extra("Event id", lambda row: Code(row.event.id)),
    ]

    def rows(self) -> QuerySet[Delivery]:
        return Delivery.objects.prefetch_related("event__payment", "storefront")

    def filters(self) -> list[filters.Filter]:
        shops = Storefront.objects.order_by("name").values_list("pk", "name")
        special = {"pending": Q(due_at__isnull=False)}
        return [
            filters.choice("status", Delivery.Status.choices, special=special, indexed=True),
            filters.choice("storefront", shops),
        ]

    def describe(self, request: HttpRequest, row: Delivery) -> dict[str, Any]:
        return {
            "title": f"Delivery: {row.event.type}",
            "facts": [*facts_of(self.columns[1:], row), ("Next try (UTC)", row.due_at)],
            "tables": [("Tries", table(_TRIES, list(row.tries.order_by("-pk")[:50])))],
            "raw": row.event.body,
            "history": audit.history(row),
        }
