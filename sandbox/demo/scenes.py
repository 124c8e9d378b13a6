"""Checkouts that go wrong. Each scene says where the order's money must end up."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sandbox.demo.stage import PRICE, Stage, Sums, WentWrong
from sandbox.shop.providers import card

ONCE = Sums(charges=1, captured=PRICE.amount)
REFUND = 2000
# Keeps the first request running until the second has arrived.
SLOW_REPLY_SECONDS = 1


class Scene(NamedTuple):
    name: str
    title: str
    play: Callable[[Stage], None]
    expected: dict[str, Sums]
    alone: bool


SCENES: list[Scene] = []


def scene(
    title: str, *, alone: bool = False, **expected: Sums
) -> Callable[[Callable[[Stage], None]], None]:
    def add(play: Callable[[Stage], None]) -> None:
        SCENES.append(Scene(play.__name__.replace("_", "-"), title, play, expected, alone))

    return add


@scene("A normal payment", stripe=ONCE)
def normal(stage: Stage) -> None:
    stage.pay(card("stripe"))


@scene("A double click: one key, sent twice at once", stripe=ONCE)
def double_click(stage: Stage) -> None:
    stage.stripe.script("authorize", "reply_slow", seconds=SLOW_REPLY_SECONDS, order=stage.order)
    click = partial(stage.pay, card("stripe"))
    stage.together(click, click)


@scene("A second tab: the same order, a new key", stripe=ONCE)
def second_tab(stage: Stage) -> None:
    stage.pay(card("stripe"))
    stage.pay(card("adyen"), key="second-tab")


@scene("Stripe acts, but its reply is lost", stripe=ONCE)
def reply_lost(stage: Stage) -> None:
    stage.pay(card("stripe", "approved", "reply_lost"))


@scene("The webhook comes before the reply", stripe=ONCE)
def webhook_early(stage: Stage) -> None:
    stage.pay(card("stripe", "approved", "webhook_early"))


@scene("Every webhook comes three times", adyen=ONCE)
def webhook_thrice(stage: Stage) -> None:
    stage.pay(card("adyen", "approved", "webhook_repeated"))
    events = (each for each in stage.shop.events() if each["payment"]["reference"] == stage.order)
    if (told := sum(event["type"] == "payment.captured" for event in events)) != 1:
        raise WentWrong(f"The feed has {told} payment.captured events, not one.")
    stage.notes.append("(one event says captured)")


@scene("3-D Secure passes, the tab closes, no webhook comes", stripe=ONCE)
def webhook_never(stage: Stage) -> None:
    payment = stage.pay(card("stripe", "three_d_secure", "webhook_dropped"))
    stage.stripe.authenticate(stage.order)
    stage.wait_for("polling", lambda: stage.shop.payment(payment["id"])["status"] == "captured")
    stage.notes.append("(later reads captured)")


@scene("A forged webhook says that the order is paid")
def webhook_forged(stage: Stage) -> None:
    payment = stage.pay(card("stripe", "three_d_secure"))

    def rejected() -> int:
        return stage.stripe.stats()["webhooks"]["forged_rejected"]

    before = rejected()
    stage.stripe.forge_webhook(stage.order)
    stage.wait_for("the forgery to be refused", lambda: rejected() > before)
    stage.shop.cancel(f"{stage.order}:cancel", payment["id"])
    stage.notes.append("(the forgery was refused)")


@scene("A stolen card is declined, and not tried at Adyen")
def decline(stage: Stage) -> None:
    stage.pay(card("stripe", "stolen"), card("adyen"))


@scene("The reply to a refund is lost", stripe=ONCE._replace(refunded=REFUND))
def refund_reply_lost(stage: Stage) -> None:
    payment = stage.pay(card("stripe", "approved", "refund_reply_lost", "webhook_dropped"))
    stage.shop.refund(f"{stage.order}:refund", payment["id"], amount=REFUND)


@scene("Stripe times out, so Adyen is left alone", stripe=ONCE)
def timeout(stage: Stage) -> None:
    stage.pay(card("stripe", "approved", "reply_hangs", "webhook_dropped"), card("adyen"))
    if stage.adyen.requests(order=stage.order):
        raise WentWrong("Adyen was called.")


@scene("Adyen declines, Stripe pays, then Adyen approves late", stripe=ONCE)
def late_approval(stage: Stage) -> None:
    stage.pay(card("adyen", "issuer_unavailable"), card("stripe"))
    stage.adyen.approve_late(stage.order)
    stage.wait_for("the hold to be voided", lambda: not stage.adyen.holds(stage.order))


@scene("Stripe is down, so Adyen takes the payment", alone=True, adyen=ONCE)
def provider_down(stage: Stage) -> None:
    with stage.down("stripe"):
        stage.pay(card("stripe"), card("adyen"))
