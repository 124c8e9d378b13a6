"""What a visitor can choose at the checkout."""

from itertools import permutations

from django import forms
from django.http import QueryDict

from sandbox.shop import providers
from sandbox.shop.client import Json
from sandbox.simulators.cards import Behaviour

CARDS = {
    Behaviour.APPROVED: "Approved",
    Behaviour.THREE_D_SECURE: "Asks for 3-D Secure",
    Behaviour.ISSUER_UNAVAILABLE: "Declined: issuer unavailable",
    Behaviour.INSUFFICIENT_FUNDS: "Declined: insufficient funds",
    Behaviour.STOLEN: "Declined: reported stolen",
    Behaviour.DISPUTED: "Approved, then disputed",
}
FAULTS = {
    "": "Nothing",
    "reply_lost": "The provider's reply is lost",
    "request_dropped": "The request never arrives",
    "reply_hangs": "The provider times out",
    "error_after": "The provider acts, but says 500",
    "rate_limited": "The provider is too busy (429)",
    "capture_reply_lost": "The reply to the capture is lost",
    "refund_reply_lost": "The reply to the refund is lost",
    "webhook_early": "Webhooks overtake the reply",
    "webhook_repeated": "Webhooks come three times",
    "webhook_delayed": "Webhooks come late",
    "webhook_forged": "Someone forges a webhook",
}


class Checkout(forms.Form):
    route = forms.ChoiceField()
    card = forms.ChoiceField(label="Card", choices=CARDS)
    fault = forms.ChoiceField(label="What goes wrong", choices=FAULTS, required=False)

    def __init__(self, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        names = list(providers.simulators())
        routes = [*permutations(names, 1), *permutations(names, 2)]
        choices = {" ".join(route): ", then ".join(map(str.title, route)) for route in routes}
        self.fields["route"] = forms.ChoiceField(label="Provider", choices=choices)

    def payment_methods(self) -> list[Json]:
        """The card and the fault are the first provider's. The second would approve."""
        first, *others = self.cleaned_data["route"].split()
        faults = filter(None, [self.cleaned_data["fault"]])
        chosen = providers.card(first, self.cleaned_data["card"], *faults)
        return [chosen, *map(providers.card, others)]
