"""What the orchestrator needs from a payment provider. Adapters import no models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Protocol

from payments.money import Money
from payments.providers.facts import Fact, OperationKind

# We expect that a request may still reach its provider this many timeouts after we sent it.
TIMEOUTS_IN_FLIGHT = 3


class Unsupported(Exception):
    """This provider cannot take this amount or currency. The message says why."""


class InvalidInput(Exception):
    """The storefront sent something that this provider's API has no place for."""


class BadWebhook(Exception):
    """The webhook is not provably from the provider, or is not a webhook at all."""


@dataclass(frozen=True, kw_only=True)
class PaymentMethod:
    provider: str
    token: str = ""
    data: dict[str, Any] | None = None
    customer: str = ""
    save: bool = False


@dataclass(frozen=True, kw_only=True)
class Purchase:
    """What to authorize."""

    attempt_id: str
    order_reference: str  # For people to read. Facts match on `attempt_id`.
    money: Money
    method: PaymentMethod
    return_url: str = ""
    off_session: bool = False
    # `email`, `ip`, `browser` and `billing_address`, as the API has them.
    shopper: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The attempt, and maybe one operation on it, that a call is about."""

    attempt_id: str
    payment_reference: str = ""
    order_reference: str = ""
    # Of the operation if there is one, else of the authorization.
    money: Money
    operation_id: str = ""
    kind: OperationKind | None = None
    operation_reference: str = ""
    # When the authorization was first and last sent.
    first_sent_at: datetime | None = None
    last_sent_at: datetime | None = None
    # The authorization went out more than once, so a lookup should report every object that
    # carries the attempt's id, not only `payment_reference`.
    resent: bool = False
    # We know of refunds, so a lookup should report them even if the provider's total is zero.
    has_refunds: bool = False
    # For `continue`: what the storefront got back from 3-D Secure.
    details: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Request:
    """One POST, complete but for credentials, so that a resend is the same to the byte."""

    url: str
    body: str
    # The body as it is kept for good, with encrypted card fields masked.
    masked_body: str
    # Those that change the request's meaning, such as an API version. Never credentials.
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """One HTTP exchange, masked and fit to store: no secrets, no NUL, no lone surrogates."""

    method: str
    url: str
    request_body: str = ""
    status: int | None = None  # None when no answer came.
    response_headers: dict[str, str] = field(default_factory=dict)
    response_body: str = ""
    error: str = ""
    started_at: datetime
    duration: timedelta


@dataclass(frozen=True)
class Reply:
    """The facts come in the order in which they should be applied."""

    facts: Sequence[Fact]
    transcripts: Sequence[Transcript] = ()


@dataclass(frozen=True, kw_only=True)
class Notification:
    """One verified webhook event. `body` is masked JSON text, and all that `read_webhook` gets."""

    event_id: str
    type: str
    body: str


class Provider(Protocol):
    name: str
    livemode: bool
    # How long after its first send a key may be sent again, well short of its retention.
    resend_window: timedelta
    # How long a hold lasts when the provider does not say, and the longest that it can last.
    usual_hold: timedelta
    longest_hold: timedelta
    can_look_up: bool
    # The events to enable on the provider's webhook endpoint.
    webhook_events: Sequence[str]

    def prepare_authorization(self, purchase: Purchase) -> Request:
        """A request that authorizes and never captures. Raises Unsupported or InvalidInput."""

    def prepare_operation(self, subject: Subject) -> Request | None:
        """Raises Unsupported or InvalidInput. None means that there is nothing to send: a cancel
        that cannot address the payment, or a `continue` for which a lookup is enough."""

    def send(self, request: Request, *, key: str, subject: Subject) -> Reply:
        """Send once, with no retry. Never raises for anything that the network or provider does."""

    def look_up(self, subject: Subject, wait_for_turn: Callable[[], bool]) -> Reply:
        """Read the present state of the payment, or of the refund named. Changes nothing.
        Makes each request only once `wait_for_turn` has returned True."""

    def verify_webhook(self, body: bytes, headers: Mapping[str, str]) -> Sequence[Notification]:
        """Raises BadWebhook. Makes no network call."""

    def read_webhook(self, body: str) -> Sequence[Fact]:
        """No facts for an event that does not concern us."""

    def check_credentials(self) -> str | None:
        """What is wrong with the credentials, if anything. Moves no money."""
