"""What the simulated Stripe account keeps about a payment."""

from dataclasses import dataclass, field

from sandbox.simulators.books import Payment
from sandbox.simulators.cards import Card
from sandbox.simulators.stripe.cards import Decline

ATTEMPT_KEY = "chargeonce_attempt"
ORDER_KEY = "chargeonce_order"
OPERATION_KEY = "chargeonce_operation"


@dataclass(slots=True, eq=False, kw_only=True)
class Method:
    id: str
    created: float
    card: Card
    customer: str | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class Charge:
    id: str
    created: float
    payment_id: str
    method: Method
    metadata: dict[str, str]
    decline: Decline | None


@dataclass(slots=True, eq=False, kw_only=True)
class Intent(Payment):
    secret: str
    metadata: dict[str, str] = field(default_factory=dict)
    capture_method: str = "automatic_async"
    confirmation_method: str = "automatic"
    may_redirect: bool = False
    customer: str | None = None
    description: str | None = None
    setup_future_usage: str | None = None
    method: Method | None = None
    charges: tuple[Charge, ...] = ()
    decline: Decline | None = None
    authenticated: bool = False
    canceled_at: int | None = None
    cancellation_reason: str | None = None

    @property
    def stripe_status(self) -> str:
        return {
            "incomplete": "requires_confirmation" if self.method else "requires_payment_method",
            "requires_action": "requires_action",
            "pending": "processing",
            "declined": "requires_payment_method",
            "authorized": "requires_capture",
            "captured": "succeeded",
            "canceled": "canceled",
            "expired": "canceled",
        }[self.status]
