"""Notes each capture or refund that was not carried out, and of which the provider will never
say so. Only these may a correct client be left in doubt about."""

from collections.abc import Callable

import orjson

from sandbox.simulators.books import Payment, Silence
from sandbox.simulators.idempotency import Call
from sandbox.simulators.stripe.records import OPERATION_KEY

# Adyen's events. Stripe refuses in its reply.
CALL_OF_EVENT = {"CAPTURE": "capture", "REFUND": "refund"}


def note_stored_error(payment: Payment, call: Call) -> None:
    if call.kind in CALL_OF_EVENT.values():
        given = call.parameters
        reference = given.get("reference") or given.get("metadata", {}).get(OPERATION_KEY)
        payment.silences += (Silence(call=call.kind, reference=reference, cause="stored_error"),)


def note_dropped_webhook(payment: Payment, event: str, render: Callable[[], bytes]) -> None:
    if call := CALL_OF_EVENT.get(event):
        item = orjson.loads(render())["notificationItems"][0]["NotificationRequestItem"]
        if item["success"] == "false":
            reference = item["merchantReference"]
            payment.silences += (Silence(call=call, reference=reference, cause="refusal_dropped"),)
