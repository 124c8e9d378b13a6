"""What is left open, and what is left to staff."""

from collections.abc import Iterator
from itertools import chain

from sandbox.chaos.record import NOT_CHARGED, OPEN, PAID, Document, Dossier

# A token that holds one of these makes the provider store a 500 for that call, and do nothing.
STORED_ERROR = {"capture": "capture_error_before", "refund": "refund_error_before"}


def ended_if_knowable(dossier: Dossier) -> Iterator[str]:
    for document in still_open(dossier):
        if not _is_unknowable(dossier, document):
            yield f"{document['id']} is still {document['status']}, though it could be known"
    answered = {exchange.key for exchange in dossier.exchanges if exchange.is_final}
    if not any(still_open(dossier)):
        for key in {exchange.key for exchange in dossier.exchanges} - answered:
            yield f"the key {key} never got a final answer"


def unknowable_is_with_staff(dossier: Dossier) -> Iterator[str]:
    for document in still_open(dossier):
        if _is_unknowable(dossier, document) and not dossier.staff_queue:
            yield f"{document['id']} is still {document['status']}, and is not in the staff queue"


def still_open(dossier: Dossier) -> Iterator[Document]:
    yield from (p for p in dossier.payments if p["status"] not in (*PAID, *NOT_CHARGED))
    yield from (refund for refund in dossier.refunds if refund["status"] in OPEN)


def _is_unknowable(dossier: Dossier, document: Document) -> bool:
    """A capture or refund that never happened, of which the provider will never say so: it stored
    a 500 for it, or it has no lookup and the webhook with its refusal was dropped."""
    payment = next(
        p for p in dossier.payments if p["id"] in (document.get("payment"), document["id"])
    )
    entry = dossier.entry_of(payment)
    if entry is None:
        return False
    is_adyen = payment["provider"] == "adyen"
    if document is payment:
        call, status = "capture", payment["capture"]["status"]
        never_happened = is_adyen and bool(entry["held"])
    else:
        call, status = "refund", document["status"]
        never_happened = all(r["reference"] != document["id"] for r in entry["refunds"])
    methods = chain(*(e.request.get("payment_methods", ()) for e in dossier.exchanges))
    stored_error = any(STORED_ERROR[call] in method["token"] for method in methods)
    if document is payment and payment["capture"]["mode"] == "automatic":
        stored_error = False  # It is for the whole hold, so it is safe to send under a new key.
    unsaid = (status == "unknown" and stored_error) or (status == "pending" and is_adyen)
    return never_happened and unsaid
