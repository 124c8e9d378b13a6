"""What is left open, and what is left to staff."""

from collections.abc import Iterator

from sandbox.chaos.record import NOT_CHARGED, OPEN, PAID, Document, Dossier

# Nobody touches a dashboard or a report here, so each of these is our fault, or a false alarm.
MONEY_MISMATCHES = ("duplicate_charge", "missing_locally", "missing_at_provider", "amount_differs")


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
        if _is_unknowable(dossier, document) and "unknown_outcome" not in dossier.staff_queue:
            yield f"{document['id']} is still {document['status']}, and is not in the staff queue"


def reconciled(dossier: Dossier) -> Iterator[str]:
    for kind in dossier.staff_queue:
        if kind in MONEY_MISMATCHES:
            yield f"the mismatch {kind} is open"


def still_open(dossier: Dossier) -> Iterator[Document]:
    yield from (p for p in dossier.payments if p["status"] not in (*PAID, *NOT_CHARGED))
    yield from (refund for refund in dossier.refunds if refund["status"] in OPEN)


def _is_unknowable(dossier: Dossier, document: Document) -> bool:
    """A capture or refund that never happened, and that the provider lists among its silences."""
    if "payment" in document:
        return _is_silent_refund(dossier, document)
    return _is_silent_capture(dossier, document)


def _is_silent_refund(dossier: Dossier, refund: Document) -> bool:
    made = {each["reference"] for entry in dossier.books for each in entry["refunds"]}
    silent = {each["reference"] for entry in dossier.books for each in entry["silences"]}
    return refund["id"] in silent - made


def _is_silent_capture(dossier: Dossier, payment: Document) -> bool:
    """The API does not name a capture, so its status must go with the cause of the silence."""
    entry, capture = dossier.entry_of(payment), payment["capture"]
    if entry is None or not entry["held"] or payment["provider"] != "adyen":  # Stripe can be asked.
        return False
    causes = {each["cause"] for each in entry["silences"] if each["call"] == "capture"}
    if capture["status"] == "pending":
        return "refusal_dropped" in causes
    # An automatic capture is for the whole hold, so it is safe to send under a new key.
    return (capture["status"], capture["mode"]) == (
        "unknown",
        "manual",
    ) and "stored_error" in causes
