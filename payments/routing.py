"""Chooses the provider for each attempt, along the request's payment methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.utils import timezone

from payments import health, providers, refusals, room, standing, timing
from payments.case import Case
from payments.ids import new_id
from payments.models import Attempt, Payment, Source
from payments.money import Money
from payments.providers.protocol import InvalidInput, PaymentMethod, Purchase, Request, Unsupported


@dataclass(frozen=True, kw_only=True)
class Checkout:
    """A storefront's request to pay. Its payment methods are never stored as a list, so failover
    cannot happen outside a request."""

    reference: str
    money: Money
    methods: Sequence[PaymentMethod]
    capture: str = Payment.CaptureMode.AUTOMATIC
    return_url: str = ""
    off_session: bool = False
    shopper: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class _Option:
    position: int
    provider: str
    attempt_id: str
    request: Request | None
    obstacle: refusals.Refusal | None


def open_payment(storefront_id: int, checkout: Checkout) -> Case:
    """A new payment with its first attempt, not yet stored. Raises a Refusal."""
    payment = Payment(
        id=new_id("pay"),
        storefront_id=storefront_id,
        reference=checkout.reference,
        amount=checkout.money.amount,
        currency=checkout.money.currency,
        capture_mode=checkout.capture,
        metadata=dict(checkout.metadata),
    )
    case = Case(payment)
    options = _options(payment, checkout, start=0)
    if not _open_attempt(case, options):
        obstacles = [option.obstacle for option in options if option.obstacle]
        # If waiting can help, say so rather than blame the request.
        if (worst := max(obstacles, key=lambda refusal: refusal.status)).status > 400:
            raise worst
        raise refusals.InvalidRequest(" ".join(map(str, obstacles)))
    payment.livemode = case.provider_of(case.lead).livemode
    standing.update(case)
    return case


def fail_over(case: Case, checkout: Checkout) -> None:
    """Move on to the next payment method, if the last one certainly took no money."""
    if not case.awaits_failover:
        return
    failed = case.lead
    assert failed.position is not None
    assert failed.failure
    if _open_attempt(case, _options(case.payment, checkout, start=failed.position + 1)):
        why = failed.failure["detail"] or failed.failure["code"]
        text = f"Moved on from {failed.provider}, which took no money ({why}), to"
        case.note(Source.SYSTEM, f"{text} {case.lead.provider}.")
    else:
        case.payment.failover_until = None
    standing.update(case)


def _open_attempt(case: Case, options: list[_Option]) -> bool:
    if not (chosen := _choose(options)):
        return False
    index = options.index(chosen)
    for option in options[:index]:
        why = option.obstacle or "It has not been answering."
        case.note(Source.SYSTEM, f"Passed over {option.provider}. {why}")

    assert chosen.request
    attempt = Attempt(
        id=chosen.attempt_id,
        payment_id=case.payment.id,
        provider=chosen.provider,
        position=chosen.position,
    )
    attempt.fix_request(chosen.request)
    case.attempts.append(attempt)
    more = any(not option.obstacle for option in options[index + 1 :])
    case.payment.failover_until = timezone.now() + timing.request_deadline() if more else None
    return True


def _choose(options: list[_Option]) -> _Option | None:
    """The first that has room. One whose provider has not been answering comes last."""
    avoids = health.conditions().avoids
    for option in sorted(options, key=lambda option: avoids(option.provider)):
        if option.obstacle:
            continue
        if room.take(option.provider):
            return option
        why = f"Too many calls are already waiting for {option.provider}."
        option.obstacle = refusals.ProviderBusy(why)
    return None


def _options(payment: Payment, checkout: Checkout, *, start: int) -> list[_Option]:
    """All are prepared up front, so that a mistake in the last is found before any is charged."""
    options = []
    for position, method in list(enumerate(checkout.methods))[start:]:
        name, attempt_id = method.provider, new_id("att")
        request: Request | None = None
        try:
            request = _prepare(payment, checkout, method, attempt_id)
            obstacle = _obstacle(name)
        except Unsupported as error:
            obstacle = refusals.InvalidRequest(f"payment_methods[{position}]: {error}")
        except InvalidInput as error:
            raise refusals.InvalidRequest(f"payment_methods[{position}]: {error}") from error
        options.append(_Option(position, name, attempt_id, request, obstacle))
    return options


def _prepare(
    payment: Payment, checkout: Checkout, method: PaymentMethod, attempt_id: str
) -> Request:
    configured = providers.configured()
    if method.provider not in configured:
        raise InvalidInput(f"provider must be one of: {', '.join(configured)}.")
    purchase = Purchase(
        attempt_id=attempt_id,
        order_reference=payment.reference,
        money=payment.money,
        method=method,
        return_url=checkout.return_url and _naming(payment, checkout.return_url),
        off_session=checkout.off_session,
        shopper=checkout.shopper,
    )
    return configured[method.provider].prepare_authorization(purchase)


def _obstacle(provider: str) -> refusals.Refusal | None:
    if provider in health.conditions().paused:
        return refusals.Paused(f"Staff have paused new payments at {provider}.")
    return None


def _naming(payment: Payment, url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(query=f"{parts.query}&payment={payment.id}".lstrip("&")).geturl()
