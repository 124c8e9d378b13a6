"""Values that know how to appear on a page and in a spreadsheet."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from django.db import models
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from payments.models import Payment
from payments.money import Money

Tone = Literal["good", "warn", "bad", "plain"]

_TONES: dict[Tone, str] = {
    "good": "captured succeeded done won resolved delivered applied imported reconciled matched",
    "warn": "pending authorized waiting under_review queued unverified early unmatched failing",
    "bad": "unknown needs_response lost open parked doubted given_up report_missing refused",
}
_TONE_OF = {status: tone for tone, statuses in _TONES.items() for status in statuses.split()}


@dataclass(frozen=True)
class Link:
    text: object
    url: str

    def __str__(self) -> str:
        return str(self.text)


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone = "plain"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Code:
    """An id, which people copy and compare."""

    text: str

    def __str__(self) -> str:
        return self.text


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def status(name: str) -> Badge:
    return Badge(words(name), _TONE_OF.get(name, "plain"))


def age(moment: datetime) -> str:
    seconds = max(int((timezone.now() - moment).total_seconds()), 0)
    text = count(seconds, "second") if seconds < 60 else timesince(moment, depth=1)
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def pretty(body: object) -> str:
    """JSON is indented for reading. Anything else stays as it is."""
    try:
        document = json.loads(body) if isinstance(body, str) else body
    except (ValueError, RecursionError):
        return str(body)
    return json.dumps(document, indent=2, ensure_ascii=False)


def page_of(label: str, pk: object) -> str:
    """`label` is a model's, such as "payments.payment". Empty if such rows have no page."""
    try:
        return reverse(f"admin:{label.replace('.', '_')}_change", args=[pk])
    except NoReverseMatch:
        return ""


def link(row: models.Model, text: object = None) -> Link:
    return Link(row if text is None else text, page_of(row._meta.label_lower, row.pk))


def order_link(payment: Payment) -> Link:
    return link(payment, payment.reference)


def list_url(model: type[models.Model], **filters: object) -> str:
    name = f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist"
    return reverse(name, query={key: str(value) for key, value in filters.items()})


def html(value: object) -> SafeString:
    match value:
        case None | "" | Code(text=""):
            return format_html('<span class="quiet">{}</span>', "\N{EN DASH}")
        case Link(url=""):
            return html(value.text)
        case Link():
            return format_html('<a href="{}">{}</a>', value.url, html(value.text))
        case Badge():
            return format_html('<span class="tag {}">{}</span>', value.tone, value.text)
        case Code():
            return format_html("<code>{}</code>", value.text)
        case Money():
            return format_html('<span class="amount">{}</span>', value)
        case datetime():
            text = f"{value.day} {value:%b %Y, %H:%M}"
            return format_html('<time title="{} UTC">{}</time>', f"{value:%F %T}", text)
        case date():
            return format_html("<time>{}</time>", f"{value.day} {value:%b %Y}")
        case int():
            return conditional_escape(f"{value:,}")
    return conditional_escape(str(value))
