"""Adyen's HTTP contract: the Checkout API's routes, report downloads and idempotent replays."""

import re
from functools import partial

from sandbox.simulators import credentials
from sandbox.simulators.adyen import errors, validation
from sandbox.simulators.adyen.account import AdyenAccount
from sandbox.simulators.adyen.checkout import Checkout, token_of
from sandbox.simulators.adyen.modifications import Modifications
from sandbox.simulators.adyen.records import CardPayment
from sandbox.simulators.adyen.reports import DOWNLOADS, Reports
from sandbox.simulators.idempotency import Answer, Call
from sandbox.simulators.provider import Api, Trouble
from sandbox.simulators.wire import Request, Response

LONGEST_KEY = 64
MODIFICATION = re.compile(r"/v72/payments/([^/]*)/(captures|cancels|refunds|reversals)")
PSP_REFERENCE = re.compile(r"[A-Z0-9]{16}")
# Each modification's kind of call, and what it needs besides the merchant account.
MODIFICATIONS = {
    "captures": ("capture", ("amount",)),
    "cancels": ("cancel", ()),
    "refunds": ("refund", ("amount",)),
    "reversals": ("cancel", ()),
    "technical": ("cancel", ("paymentReference",)),
}


class AdyenApi(Api[CardPayment]):
    account: AdyenAccount

    def __init__(self, seed: int | None) -> None:
        self.account = AdyenAccount(seed)
        self._checkout = Checkout(self.account)
        self._modifications = Modifications(self.account)
        self._reports = Reports(self.account)

    def accept(self, request: Request) -> Call:
        if request.path.startswith("/reports/download/"):
            return self._download(request)
        if request.headers.get("x-api-key") != credentials.ADYEN_API_KEY:
            raise errors.trouble("unauthorized")
        if request.method != "POST":
            raise errors.refusal("000", "HTTP Status Response - Method Not Allowed", 405)
        key = request.headers.get("idempotency-key")
        if key and len(key) > LONGEST_KEY:
            raise errors.refusal("702", f"An idempotency key can have {LONGEST_KEY} characters.")
        call = self._route(request)
        call.key = key
        return call

    def _route(self, request: Request) -> Call:
        if request.path == "/v72/payments":
            return self._payment(request)
        if request.path == "/v72/payments/details":
            given = validation.read(request.body, ("details",))
            payment, passed = self._checkout.challenged(given)
            run = partial(self._checkout.submit_details, payment, passed)
            return Call(kind="continue", run=run, parameters=given).about(payment)
        if request.path == "/v72/paymentMethods":
            given = validation.read(request.body, ("merchantAccount",))
            run = partial(self._checkout.payment_methods, given)
            return Call(kind="other", run=run, parameters=given)
        if request.path == "/v72/cancels":
            return self._modification(request, "technical", None)
        if match := MODIFICATION.fullmatch(request.path):
            if not PSP_REFERENCE.fullmatch(match[1]):
                raise errors.refusal("167", "Original pspReference required for this operation")
            return self._modification(request, match[2], match[1])
        raise errors.refusal("000", "HTTP Status Response - Not Found", 404)

    def _payment(self, request: Request) -> Call:
        required = ("merchantAccount", "amount", "reference", "paymentMethod", "returnUrl")
        given = validation.read(request.body, required)
        card, token = self._checkout.card(given), token_of(given)
        return Call(
            kind="authorize",
            run=partial(self._checkout.pay, given, card, token),
            parameters=given,
            token=token,
            subject=given["reference"],
            order=given.get("merchantOrderReference"),
        )

    def _modification(self, request: Request, kind: str, psp_reference: str | None) -> Call:
        call_kind, required = MODIFICATIONS[kind]
        given = validation.read(request.body, ("merchantAccount", *required))
        target = psp_reference or given["paymentReference"]
        run = partial(self._modifications.receive, given, kind, target)
        call = Call(kind=call_kind, run=run, parameters=given)
        payment = self._modifications.payment(kind, target)
        return call.about(payment) if payment else call

    def _download(self, request: Request) -> Call:
        if request.headers.get("x-api-key") != credentials.ADYEN_REPORT_API_KEY:
            raise errors.trouble("unauthorized")
        if not request.path.startswith(DOWNLOADS):
            raise errors.refusal("010", "Not allowed", 403, "security")
        name = request.path.removeprefix(DOWNLOADS)
        return Call(kind="report", run=partial(self._reports.download, name))

    def trouble(self, trouble: Trouble) -> Response:
        return errors.trouble(trouble).response

    def replay(self, call: Call, earlier: Answer, stored: Response) -> Response:
        """Adyen has no error for a key reused with another body: the first answer comes back."""
        return stored

    def headers(self, call: Call, response: Response) -> dict[str, str]:
        return {"Idempotency-Key": call.key} if call.key else {}
