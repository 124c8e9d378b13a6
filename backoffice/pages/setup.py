"""Providers, storefronts and staff."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice
from requests.utils import urldefragauth

from backoffice import actions, audit, cells, roles
from backoffice.actions.setup import webhook_url_field
from backoffice.cells import Badge, Code
from backoffice.listing import Column, Listing, facts_of, moment, table
from backoffice.models import Role
from backoffice.site import render, site
from payments import health, providers, storefronts
from payments.models import ApiKey, Pause, ProviderState, Storefront


@admin.register(ProviderState, site=site)
class Providers(Listing[ProviderState]):
    def get_urls(self) -> list[URLPattern]:
        return [self.route("", self.list_page, "changelist")]

    def list_page(self, request: HttpRequest) -> HttpResponse:
        pauses = Pause.objects.in_bulk(field_name="scope")
        cards = [
            {
                "name": "All providers" if scope == Pause.EVERYTHING else scope.title(),
                "state": _provider_state(scope, pauses),
                "pause": pauses.get(scope),
                "provider": providers.configured().get(scope),
                "buttons": actions.offered(request.user, ProviderState(scope)),
            }
            for scope in (*providers.configured(), Pause.EVERYTHING)
        ]
        return render(request, "providers", "Providers", {"cards": cards})


def _provider_state(scope: str, pauses: dict[str, Pause]) -> Badge:
    if scope in pauses or Pause.EVERYTHING in pauses:
        return Badge("Paused", "bad")
    if health.conditions().avoids(scope):
        return Badge("Not answering", "warn")
    return Badge("Taking payments", "good")


class StorefrontForm(forms.Form):
    name = forms.CharField(max_length=100)
    webhook_url = webhook_url_field()


def _key_state(key: ApiKey) -> Badge:
    if key.expires_at is None:
        return Badge("In use", "good")
    return Badge("Lapsing", "warn") if timezone.now() < key.expires_at else Badge("Ended")


_KEYS = [
    Column("Key", lambda row: Code(str(row))),
    Column("Status", _key_state),
    moment("Made", "created_at"),
    moment("Ends", "expires_at"),
]


@admin.register(Storefront, site=site)
class Storefronts(Listing[Storefront]):
    title = "Storefronts"
    empty = "No storefronts yet. An administrator adds one here to get its API key."
    key, descending, row_template = "name", False, "record"
    columns = [
        Column("Name", cells.link),
        Column("Webhook URL", lambda row: row.webhook_url and urldefragauth(row.webhook_url)),
        moment("Added", "created_at"),
    ]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("add/", self.add_page, "add"), *super().get_urls()]

    def buttons(self, request: HttpRequest) -> list[cells.Link]:
        add = cells.Link("Add a storefront", reverse("admin:payments_storefront_add"))
        return [add] * roles.holds(request.user, Role.ADMINISTRATOR)

    def describe(self, request: HttpRequest, row: Storefront) -> dict[str, Any]:
        return {
            "title": f"Storefront: {row}",
            "facts": facts_of(self.columns[1:], row),
            "tables": [("API keys", table(_KEYS, list(row.api_keys.order_by("-pk")[:20])))],
            "history": audit.history(row),
        }

    def add_page(self, request: HttpRequest) -> HttpResponse:
        user = roles.require(request, Role.ADMINISTRATOR)
        form = StorefrontForm(request.POST or None)
        if form.is_valid():
            try:
                with transaction.atomic():
                    storefront, key = storefronts.create(**form.cleaned_data)
                    audit.record(user, "Add storefront", storefront)
            except ValidationError as error:
                form.add_error(None, error)
            except IntegrityError:
                form.add_error("name", "A storefront with this name has just been added.")
            else:
                secrets = [("API key", key), ("Webhook signing secret", storefront.webhook_secret)]
                context = {"secrets": secrets, "back": cells.link(storefront)}
                return render(request, "secrets", f"{storefront} is ready", context)
        back = cells.Link(self.title, cells.list_url(Storefront))
        return render(request, "form", "Add a storefront", {"form": form, "back": back})


def _role(user: User) -> Badge:
    role = roles.role_of(user)
    return Badge(role.label, "good") if role else Badge("No access")


def _second_factor(user: Any) -> str:
    if not roles.needs_second_factor(user):
        return "Not needed in the sandbox"
    return "Set up" if user.enrolled else "At first sign-in"


@admin.register(User, site=site)
class Staff(Listing[User]):
    title = "Staff"
    hint = "Add a person with the command create_staff. For a lost password or phone: reset_staff."
    empty = hint
    role = Role.ADMINISTRATOR
    key, descending, row_template = "username", False, "record"
    columns = [
        Column("Username", cells.link),
        Column("Role", _role),
        Column("E-mail", lambda row: row.email),
        Column("Authenticator", _second_factor),
        moment("Last sign-in", "last_login"),
    ]

    def rows(self) -> QuerySet[User]:
        enrolled = Exists(TOTPDevice.objects.filter(user=OuterRef("pk")))
        return User.objects.select_related("member").annotate(enrolled=enrolled)

    def describe(self, request: HttpRequest, row: User) -> dict[str, Any]:
        facts = facts_of(self.columns[1:], row)
        return {"title": f"Staff: {row}", "facts": facts, "history": audit.history(row)}
