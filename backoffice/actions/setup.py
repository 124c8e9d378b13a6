"""Actions on providers, storefronts and staff."""

from datetime import timedelta
from typing import Any, TypeVar

from axes.utils import reset as lift_lockout
from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model, QuerySet
from django.utils import timezone
from requests.utils import urldefragauth

from backoffice import cells, roles
from backoffice.actions.base import Action, Plan, Signature
from backoffice.models import Member, Role
from payments import health, providers, refusals, storefronts
from payments.models import ApiKey, Pause, ProviderState, Storefront
from webhooks import deliveries
from webhooks.models import Delivery

S = TypeVar("S", bound=Model)
KEY_OVERLAP_HOURS = 24


class ByAdministrator(Action[S]):
    role = Role.ADMINISTRATOR


class OnProvider(ByAdministrator[ProviderState]):
    model = ProviderState

    @classmethod
    def find(cls, pk: str) -> ProviderState:
        if pk not in (*providers.configured(), Pause.EVERYTHING):
            raise ObjectDoesNotExist
        return ProviderState(pk)

    @property
    def everything(self) -> bool:
        return self.subject.pk == Pause.EVERYTHING

    @property
    def about(self) -> cells.Link:
        name = "All providers" if self.everything else self.subject.pk.title()
        return cells.Link(name, cells.list_url(ProviderState))

    @property
    def paused(self) -> bool:
        return Pause.objects.filter(scope=self.subject.pk).exists()


class PauseProvider(OnProvider):
    name, label = "pause", "Pause"

    def fits(self) -> bool:
        return not self.paused

    def plan(self) -> Plan:
        effect = f"New payments skip {self.about}. Those with no other provider are turned away."
        if self.everything:
            effect = "Every new request from a storefront is turned away, refunds included."
        return Plan([effect, "What is already under way goes on to its end."])

    def perform(self, by: Signature) -> str:
        health.pause(self.subject.pk, reason=by.reason, actor=by.actor)
        return f"{self.about}: paused."


class ResumeProvider(OnProvider):
    name, label = "resume", "Resume"

    def fits(self) -> bool:
        return self.paused

    def plan(self) -> Plan:
        return Plan([f"{self.about}: new requests are taken again within a second."])

    def perform(self, by: Signature) -> str:
        health.resume(self.subject.pk)
        return f"{self.about}: resumed."


def webhook_url_field(initial: str = "") -> forms.Field:
    return forms.URLField(
        label="Webhook URL",
        required=False,
        max_length=1000,
        initial=initial,
        assume_scheme="https",
        validators=Storefront._meta.get_field("webhook_url").validators,
        help_text="Where its events are sent. Without one, it reads them from the feed.",
    )


class OnStorefront(ByAdministrator[Storefront]):
    model = Storefront

    def working_keys(self) -> QuerySet[ApiKey]:
        return self.subject.api_keys.exclude(expires_at__lte=timezone.now()).order_by("pk")

    def key_names(self) -> str:
        return ", ".join(map(str, self.working_keys()))


class SetWebhookUrl(OnStorefront):
    name, label = "webhook-url", "Change webhook URL"

    def questions(self) -> dict[str, forms.Field]:
        return {"url": webhook_url_field(self.subject.webhook_url)}

    def plan(self) -> Plan:
        if url := self.answer("url"):
            return Plan([f"Events for {self.subject} go to {urldefragauth(url)} from now on."])
        return Plan([f"Events are no longer sent to {self.subject}. They stay in its feed."])

    def perform(self, by: Signature) -> str:
        self.subject.webhook_url = self.answer("url")
        self.subject.save(update_fields=["webhook_url"])
        return self.plan().effects[0]


class RotateKey(OnStorefront):
    name, label = "rotate-key", "New API key"

    def plan(self) -> Plan:
        lapse = (
            f"The keys in use ({self.key_names()}) stop working within {KEY_OVERLAP_HOURS} hours."
        )
        return Plan(["A new API key is made and shown once.", *[lapse] * bool(self.key_names())])

    def perform(self, by: Signature) -> str:
        key = storefronts.rotate_key(self.subject, overlap=timedelta(hours=KEY_OVERLAP_HOURS))
        self.reveals = [("API key", key)]
        return f"{self.subject} has a new API key, ending in {key[-4:]}."


class RevokeKey(OnStorefront):
    name, label = "revoke-key", "Revoke a key"

    def fits(self) -> bool:
        return self.working_keys().exists()

    def questions(self) -> dict[str, forms.Field]:
        return {"key": forms.ModelChoiceField(self.working_keys(), empty_label=None)}

    def plan(self) -> Plan:
        last = [
            f"It is the only key, so {self.subject} can take no payment until it has a new one."
        ]
        stop = f"The key {self.answer('key')} stops working at once."
        return Plan([stop, *last * (self.working_keys().count() == 1)])

    def perform(self, by: Signature) -> str:
        storefronts.revoke_keys(self.working_keys().filter(pk=self.answer("key").pk))
        return f"The key {self.answer('key')} is revoked."


class RotateSecret(OnStorefront):
    name, label = "rotate-secret", "New signing secret"

    def plan(self) -> Plan:
        return Plan(
            [
                "Events are signed with a new secret, which is shown once.",
                f"{self.subject} will refuse them until it has that secret. They are retried.",
            ]
        )

    def perform(self, by: Signature) -> str:
        self.subject.webhook_secret = storefronts.new_webhook_secret()
        self.subject.save(update_fields=["webhook_secret"])
        self.reveals = [("Webhook signing secret", self.subject.webhook_secret)]
        return f"{self.subject} has a new signing secret."


class ResendGivenUp(OnStorefront):
    name, label, role = "resend-given-up", "Resend what was given up", Role.FINANCE

    def given_up(self) -> QuerySet[Delivery]:
        return self.subject.deliveries.filter(status=Delivery.Status.GIVEN_UP)

    def fits(self) -> bool:
        return self.given_up().exists()

    def plan(self) -> Plan:
        return Plan([f"Every event that we gave up sending to {self.subject} is sent again."])

    def perform(self, by: Signature) -> str:
        return f"Sending {cells.count(deliveries.resend(self.given_up()), 'event')} again."


class OnUser(ByAdministrator[User]):
    model = User


class SetRole(OnUser):
    name, label = "role", "Change role"

    def questions(self) -> dict[str, forms.Field]:
        choices: list[tuple[Any, str]] = [*Role.choices, (0, "No access")]
        now = roles.role_of(self.subject) or 0
        return {"role": forms.TypedChoiceField(choices=choices, coerce=int, initial=now)}

    def plan(self) -> Plan:
        if role := self.answer("role"):
            return Plan([f"{self.subject} gets the {Role(role).label.lower()} role."])
        return Plan([f"{self.subject} loses all access at once. Their history is kept."])

    def perform(self, by: Signature) -> str:
        if by.actor == self.subject.username:
            raise refusals.InvalidRequest("Only another administrator can change your role.")
        if role := self.answer("role"):
            Member.objects.update_or_create(user=self.subject, defaults={"role": role})
        self.subject.is_active = bool(role)
        self.subject.save(update_fields=["is_active"])
        return self.plan().effects[0]


class Unlock(OnUser):
    name, label = "unlock", "Unlock"

    def plan(self) -> Plan:
        return Plan([f"Failed sign-ins by {self.subject} are forgotten, so they can try again."])

    def perform(self, by: Signature) -> str:
        lift_lockout(username=self.subject.username.lower())
        return f"{self.subject} can try to sign in again."
