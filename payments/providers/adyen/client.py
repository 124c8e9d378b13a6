"""Adyen, through the Checkout API with manual capture."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from requests.structures import CaseInsensitiveDict

from payments.providers.adyen import outgoing, webhooks
from payments.providers.adyen.masking import mask
from payments.providers.adyen.replies import describe, read_reply
from payments.providers.adyen.signatures import Verifier
from payments.providers.attribution import from_reply
from payments.providers.facts import Fact, Unknown
from payments.providers.protocol import Notification, Purchase, Reply, Request, Subject
from payments.providers.transport import Transport


def is_live(api_base: str) -> bool:
    return "checkout-live" in (urlsplit(api_base.strip()).hostname or "")


class Adyen:
    name = "adyen"
    resend_window = timedelta(days=6)  # Adyen keeps a key for at least 7 days.
    usual_hold = timedelta(days=7)
    longest_hold = timedelta(days=28)
    can_look_up = False
    webhook_events: Sequence[str] = webhooks.EVENTS

    def __init__(
        self,
        *,
        timeout: timedelta,
        api_key: str,
        merchant_account: str,
        hmac_keys: Sequence[str],
        webhook_user: str,
        webhook_passwords: Sequence[str],
        api_base: str,
        **for_reports: str,
    ) -> None:
        self.transport = Transport(
            api_base, credentials={"X-API-Key": api_key.strip()}, timeout=timeout, mask=mask
        )
        if not re.search(r"/v\d+$", self.transport.base):
            raise ImproperlyConfigured("ADYEN_API_BASE must end in its version, such as /v72.")
        self.livemode = is_live(api_base)
        self.merchant_account = merchant_account.strip()
        if not self.merchant_account:
            raise ImproperlyConfigured("ADYEN_MERCHANT_ACCOUNT is blank.")
        self._verifier = Verifier(
            hmac_keys=hmac_keys, user=webhook_user, passwords=webhook_passwords
        )

    def prepare_authorization(self, purchase: Purchase) -> Request:
        return outgoing.authorization(self.transport.base, self.merchant_account, purchase)

    def prepare_operation(self, subject: Subject) -> Request | None:
        return outgoing.operation(self.transport.base, self.merchant_account, subject)

    def send(self, request: Request, *, key: str, subject: Subject) -> Reply:
        # Adyen's regions do not share keys, so a stored request never follows a changed host:
        # there it could execute a second time. The transport reports it as never sent.
        exchange, transcript = self.transport.post(request, key=key)
        return Reply(read_reply(exchange, subject, self.merchant_account), [transcript])

    def look_up(self, subject: Subject, wait_for_turn: Callable[[], bool]) -> Reply:
        return Reply(from_reply([Unknown(reason="Adyen has no way to read a payment")], subject))

    def verify_webhook(self, body: bytes, headers: Mapping[str, str]) -> Sequence[Notification]:
        return self._verifier.verify(body, CaseInsensitiveDict(headers).get("Authorization", ""))

    def read_webhook(self, body: str) -> Sequence[Fact]:
        return webhooks.read(body, self.merchant_account, self.livemode)

    def check_credentials(self) -> str | None:
        url = f"{self.transport.base}/paymentMethods"
        request = outgoing.post(url, {"merchantAccount": self.merchant_account})
        exchange = self.transport.call("POST", url, body=request.body, headers=request.headers)
        return self.transport.complaint(exchange, describe(exchange.json))
