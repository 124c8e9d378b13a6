"""What an adapter can say about a payment.

A reply, a webhook, a lookup, a report row and a staff decision all become these same facts.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from payments.money import Money


class OperationKind(StrEnum):
    CONTINUE = "continue"  # Hands the provider what came back from 3-D Secure.
    CAPTURE = "capture"
    CANCEL = "cancel"
    REFUND = "refund"


CONTINUE, CAPTURE = OperationKind.CONTINUE, OperationKind.CAPTURE
CANCEL, REFUND = OperationKind.CANCEL, OperationKind.REFUND


class DisputeStatus(StrEnum):
    """In the order in which a dispute usually moves."""

    NEEDS_RESPONSE = "needs_response"
    UNDER_REVIEW = "under_review"
    LOST = "lost"
    WON = "won"


class FailureCode(StrEnum):
    """Why something failed, in the same words for every provider."""

    CARD_DECLINED = "card_declined"  # Also lost, stolen and fraud: shoppers must not be told.
    INSUFFICIENT_FUNDS = "insufficient_funds"
    EXPIRED_CARD = "expired_card"
    INCORRECT_CARD_DETAILS = "incorrect_card_details"
    AUTHENTICATION_REQUIRED = "authentication_required"
    AUTHENTICATION_FAILED = "authentication_failed"
    PROCESSING_ERROR = "processing_error"
    INVALID_PAYMENT_METHOD = "invalid_payment_method"
    NOT_SUPPORTED = "not_supported"
    PROVIDER_UNAVAILABLE = "provider_unavailable"
    PROVIDER_REFUSED = "provider_refused"
    ABANDONED = "abandoned"
    HOLD_EXPIRED = "hold_expired"
    CAPTURE_FAILED = "capture_failed"
    CANCELED = "canceled"


@dataclass(frozen=True, slots=True)
class Failure:
    code: FailureCode
    # Whether the same payment method may be tried again later.
    retryable: bool = False
    # The provider's own code and words. Staff see this; storefronts do not.
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Card:
    brand: str = ""
    last4: str = ""
    # Set only when the card was saved for later.
    token: str = ""
    customer: str = ""


@dataclass(frozen=True, slots=True)
class Action:
    """What the shopper must do. `data` is the provider's own, for its browser library."""

    type: Literal["redirect", "sdk"]
    url: str | None = None
    method: str | None = None
    data: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Fact:
    """Says which payment it is about in as many ways as the provider did."""

    attempt_id: str = ""
    operation_id: str = ""
    # The provider's id for the payment: a PaymentIntent's id, a payment's PSP reference.
    payment_reference: str = ""
    # When it happened, by the provider's clock. Orders the facts about one operation or dispute;
    # of two at the same instant, a failure beats a success.
    at: datetime | None = None
    # Why it cannot be taken at face value: another account, the wrong mode, an amount that does
    # not convert. Such a fact is kept, pays nothing and goes to staff.
    objection: str = ""


# About one send


@dataclass(frozen=True, kw_only=True)
class Unknown(Fact):
    """The provider may or may not have acted."""

    reason: str
    # The provider has stored this error under the key, so resending will only repeat it.
    stored: bool = False


@dataclass(frozen=True, kw_only=True)
class NeverLeft(Fact):
    """DNS, connect or the TLS handshake failed. Says nothing about earlier sends."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class Refused(Fact):
    """The provider turned the request itself away. Says nothing about earlier sends."""

    failure: Failure
    # The provider does not offer this method or currency.
    may_fail_over: bool = False
    # Bad credentials or a rate limit: the very same request may pass later.
    temporary: bool = False

    @staticmethod
    def for_now(reason: str) -> "Refused":
        failure = Failure(FailureCode.PROVIDER_UNAVAILABLE, retryable=True, detail=reason)
        return Refused(failure=failure, temporary=True)


# About the authorization


@dataclass(frozen=True, kw_only=True)
class Authorized(Fact):
    money: Money
    card: Card | None = None
    expires_at: datetime | None = None
    # A second id under which reports may list the payment, such as Stripe's charge.
    charge_reference: str = ""


@dataclass(frozen=True, kw_only=True)
class ActionRequired(Fact):
    action: Action


@dataclass(frozen=True, kw_only=True)
class Declined(Fact):
    failure: Failure
    # On the provider's allow-list, with no advice against trying again.
    may_fail_over: bool = False
    # The declined object could still be authorized, so it must be cancelled and watched.
    may_revive: bool = False
    card: Card | None = None


@dataclass(frozen=True, kw_only=True)
class Released(Fact):
    """The payment was cancelled or has lapsed: nothing is held and nothing more can be taken."""

    expired: bool = False
    # The news is only about whatever was left uncaptured, so part may have been captured.
    remainder_only: bool = False


@dataclass(frozen=True, kw_only=True)
class NoSuchPayment(Fact):
    """The provider looked and found nothing. `at` is when we asked, if we know."""


@dataclass(frozen=True, kw_only=True)
class Untouched(Fact):
    """A lookup found the payment neither captured nor cancelled. `at` is when we asked."""


@dataclass(frozen=True, kw_only=True)
class Changed(Fact):
    """Something happened that only a lookup can spell out."""


# About captures, cancels and refunds. `reference` is the provider's id for the operation.


@dataclass(frozen=True, kw_only=True)
class Acknowledged(Fact):
    """Queued at the provider, which is not an outcome. No `kind` means the authorization."""

    kind: OperationKind | None = None
    reference: str = ""
    money: Money | None = None


@dataclass(frozen=True, kw_only=True)
class Captured(Fact):
    """With no `reference`, `money` is all that was ever captured on the payment."""

    money: Money
    reference: str = ""


@dataclass(frozen=True, kw_only=True)
class Refunded(Fact):
    money: Money
    reference: str = ""


@dataclass(frozen=True, kw_only=True)
class OperationFailed(Fact):
    kind: OperationKind
    failure: Failure
    reference: str = ""
    money: Money | None = None
    # It can undo a success that was reported before.
    reverses: bool = False
    # The provider may try it again by itself, so we must not.
    provider_may_retry: bool = False
    # Refused because something else had used up the hold.
    hold_was_spent: bool = False


@dataclass(frozen=True, kw_only=True)
class Disputed(Fact):
    reference: str
    money: Money
    status: DisputeStatus
    reason: str = ""
    respond_by: datetime | None = None
    # The provider has taken the money at some point, so its reports must show a chargeback.
    funds_withdrawn: bool = False
