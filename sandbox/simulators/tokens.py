"""Test tokens by behaviour, so that one scenario can be played at either provider."""

from sandbox.simulators.adyen.cards import CARDS as ADYEN_CARDS
from sandbox.simulators.faults import TOKEN_SEPARATOR, spelled_in
from sandbox.simulators.stripe.cards import CARDS as STRIPE_CARDS
from sandbox.simulators.wire import SimulatorError


def token(provider: str, behaviour: str = "approved", *faults: str) -> str:
    """For example, `token("stripe", "approved", "reply_lost")` is `pm_card_visa__reply_lost`."""
    for name, card in {"stripe": STRIPE_CARDS, "adyen": ADYEN_CARDS}[provider].items():
        if card.behaviour == behaviour:
            spelled = TOKEN_SEPARATOR.join([name, *faults])
            spelled_in(spelled)
            return spelled
    raise SimulatorError(f"The {provider} simulator has no card that behaves as {behaviour!r}.")
