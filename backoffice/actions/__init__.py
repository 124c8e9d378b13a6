"""Everything that staff can do, in the order in which pages offer it."""

from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Model
from django.urls import reverse

from backoffice import cells, roles
from backoffice.actions import messages, mismatches, payments, rows, setup, strays
from backoffice.actions.base import Action

ALL: list[type[Action[Any]]] = [
    payments.Refund,
    payments.GiveBack,
    payments.Capture,
    payments.Cancel,
    payments.AskAgain,
    mismatches.AskAgain,
    strays.Adopt,
    strays.RefundCharge,
    rows.Book,
    rows.Link,
    mismatches.RefundAgain,
    mismatches.CloseUnknown,
    mismatches.WriteOff,
    mismatches.MarkSettled,
    messages.RetryWebhook,
    messages.Resend,
    setup.PauseProvider,
    setup.ResumeProvider,
    setup.SetWebhookUrl,
    setup.RotateKey,
    setup.RevokeKey,
    setup.RotateSecret,
    setup.ResendGivenUp,
    setup.SetRole,
    setup.Unlock,
]
BY_NAME = {kind.name: kind for kind in ALL}


def offered(user: User | AnonymousUser, subject: Model) -> list[cells.Link]:
    return [
        cells.Link(kind.label, reverse("admin:act", args=[kind.name], query={"id": subject.pk}))
        for kind in ALL
        if isinstance(subject, kind.model) and roles.holds(user, kind.role) and kind(subject).fits()
    ]


def offered_in_bulk(user: User | AnonymousUser, model: type[Model]) -> list[cells.Link]:
    return [
        cells.Link(kind.label, reverse("admin:act", args=[kind.name]))
        for kind in ALL
        if kind.in_bulk and kind.model is model and roles.holds(user, kind.role)
    ]
