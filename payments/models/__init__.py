from payments.models.calls import Attempt, Operation, ProviderCall
from payments.models.concern import Concern
from payments.models.dispute import Dispute
from payments.models.evidence import Event, Exchange, Note, Source
from payments.models.idempotency import IdempotencyKey
from payments.models.payment import Payment
from payments.models.provider_state import Pause, ProviderState
from payments.models.storefront import ApiKey, Storefront

__all__ = [
    "ApiKey",
    "Attempt",
    "Concern",
    "Dispute",
    "Event",
    "Exchange",
    "IdempotencyKey",
    "Note",
    "Operation",
    "Pause",
    "Payment",
    "ProviderCall",
    "ProviderState",
    "Source",
    "Storefront",
]
