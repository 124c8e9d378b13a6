"""Calls to a provider whose outcome we do not know."""

from django.db.models import Q, QuerySet

from payments.models import Attempt, Operation, ProviderCall


def attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(status=Attempt.Status.UNKNOWN)


def operations() -> QuerySet[Operation]:
    # A cancel with no known hold has no money at stake.
    unknown = Operation.objects.filter(status=Operation.Status.UNKNOWN)
    return unknown.filter(attempt__amount_authorized__gt=0)


def of_payments() -> Q:
    return Q(pk__in=attempts().values("payment").union(operations().values("payment")))


def oldest() -> ProviderCall | None:
    firsts = (
        attempts().order_by("created_at").first(),
        operations().order_by("created_at").first(),
    )
    return min(filter(None, firsts), key=lambda call: call.created_at, default=None)
