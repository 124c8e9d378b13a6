"""Actions on webhooks from providers and deliveries to storefronts."""

from backoffice import cells
from backoffice.actions.base import Action, Plan, Signature
from webhooks import deliveries, inbox
from webhooks.models import Delivery, WebhookEvent

_SETTLED = (WebhookEvent.Status.RECEIVED, WebhookEvent.Status.APPLIED, WebhookEvent.Status.STALE)


class RetryWebhook(Action[WebhookEvent]):
    name, label, model = "retry-webhook", "Process again", WebhookEvent
    in_bulk = True

    @property
    def payment_id(self) -> str | None:
        return self.subject.payment_id

    def fits(self) -> bool:
        return self.subject.status not in _SETTLED

    def plan(self) -> Plan:
        again = f"A worker reads the webhook {self.subject} again."
        return Plan([again, "What we already know changes nothing."])

    def perform(self, by: Signature) -> str:
        inbox.retry(self.subject)
        return f"The webhook {self.subject} is back in the queue."


class Resend(Action[Delivery]):
    name, label, model = "resend", "Send again", Delivery
    in_bulk = True

    @property
    def payment_id(self) -> str:
        return self.subject.event.payment_id

    @property
    def about(self) -> cells.Link:
        return cells.link(self.subject, f"{self.subject.event.type} {self.subject.event}")

    def plan(self) -> Plan:
        again = f"Send {self.subject.event.type} to {self.subject.storefront} again."
        return Plan([again, "It keeps its id, so the storefront can tell that it is a repeat."])

    def perform(self, by: Signature) -> str:
        deliveries.resend(Delivery.objects.filter(pk=self.subject.pk))
        return f"The event {self.subject.event} is on its way again."
