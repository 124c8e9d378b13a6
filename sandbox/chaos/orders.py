"""What each shopper will do. It follows from the seed and the order's number alone."""

from dataclasses import dataclass
from random import Random
from typing import TypeVar

from sandbox.chaos import odds
from sandbox.chaos.record import Document
from sandbox.simulators.faults import TOKEN_SEPARATOR

T = TypeVar("T")

CARDS = {
    "stripe": {
        "good": "pm_card_visa",
        "challenged": "pm_card_authenticationRequired",
        "soft_decline": "pm_card_chargeDeclinedProcessingError",
        "hard_decline": "pm_card_visa_chargeDeclinedStolenCard",
        "slow_approval": "pm_card_processing",
        "slow_refund": "pm_card_pendingRefund",
    },
    "adyen": {
        "good": "card_approved",
        "challenged": "card_three_d_secure",
        "soft_decline": "card_issuer_unavailable",
        "hard_decline": "card_stolen",
        "slow_approval": "card_pending",
        "slow_refund": "card_refund_pending",
    },
}
FIRST_CARDS = {
    "good": 76,
    "challenged": 8,
    "soft_decline": 7,
    "hard_decline": 5,
    "slow_approval": 2,
    "slow_refund": 2,
}
ROUTES = {("stripe",): 3, ("adyen",): 3, ("stripe", "adyen"): 2, ("adyen", "stripe"): 2}
# Under manual capture: requests that are sent at the same moment.
FULFILMENTS = {("capture",): 5, ("capture_part",): 2, ("cancel",): 2, ("capture", "cancel"): 2}
# Likewise. Each is a percentage of the capture, and the storefront's name for the refund.
REFUNDS: dict[tuple[tuple[int, str], ...], int] = {
    (): 80,
    ((100, ""),): 6,
    ((30, ""),): 4,
    ((30, ""), (30, "")): 3,
    ((60, ""), (60, "")): 4,
    ((40, "return-1"), (40, "return-1")): 3,
}
# Never fetched: the shopper takes what it needs from the address.
RETURN_URL = "https://shop.example/thanks"


@dataclass(frozen=True, kw_only=True)
class Order:
    reference: str
    request: Document
    # Sent under a new key if the first ends not charged.
    second_try: Document | None
    # Every request goes twice at once, under one key.
    double_clicks: bool
    # Seconds after which the payment is sent again, under a new key.
    reloads_after: tuple[float, ...]
    # Cancels a payment that is not decided at once.
    is_impatient: bool
    # approve, fail, or walk away from 3-D Secure.
    challenge: str
    fulfilment: tuple[str, ...]
    refunds: tuple[tuple[int, str], ...]


def order(seed: int, number: int) -> Order:
    chance = Random(f"{seed}/{number}")
    reference = f"order-{seed}-{number}"
    purchase: Document = {
        "reference": reference,
        "amount": chance.randrange(500, 50_000),
        "currency": _pick(chance, {"EUR": 6, "USD": 3, "JPY": 1}),
        "capture": (capture := _pick(chance, {"automatic": 85, "manual": 15})),
        "return_url": RETURN_URL,
    }
    first = purchase | {"payment_methods": _methods(chance, _pick(chance, FIRST_CARDS), capture)}
    second = purchase | {"payment_methods": _methods(chance, "good", capture)}
    reloads = _pick(chance, {0: 80, 1: 15, 2: 5})
    return Order(
        reference=reference,
        request=first,
        second_try=second if chance.random() < 0.7 else None,
        double_clicks=chance.random() < 0.15,
        reloads_after=tuple(chance.choice([0, chance.uniform(0, 3)]) for _ in range(reloads)),
        is_impatient=chance.random() < 0.15,
        challenge=_pick(chance, {"approve": 7, "fail": 2, "walk_away": 1}),
        fulfilment=_pick(chance, FULFILMENTS),
        refunds=_pick(chance, REFUNDS),
    )


def _methods(chance: Random, first_card: str, capture: str) -> list[Document]:
    methods = []
    for provider, card in zip(_pick(chance, ROUTES), (first_card, "good"), strict=False):
        words = [CARDS[provider][card]]
        if chance.random() < odds.STORED_REFUND_ERRORS:
            words.append("refund_error_before")
        elif provider == "adyen" and chance.random() < odds.STORED_CAPTURE_ERRORS[capture]:
            words.append("capture_error_before")
        customer = {"customer": "shopper-1"} if provider == "adyen" else {}
        methods.append({"provider": provider, "token": TOKEN_SEPARATOR.join(words), **customer})
    return methods


def _pick(chance: Random, weights: dict[T, int]) -> T:
    return chance.choices(list(weights), list(weights.values()))[0]
