"""Signing in: a password and an authenticator's code, with enrolment the first time."""

from base64 import b32encode
from typing import Any

import django_otp
import segno
from django import forms
from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_login_failed
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django_otp.oath import TOTP
from django_otp.plugins.otp_totp.models import TOTPDevice, default_key

from backoffice import audit, roles

_CODE_INPUT = {"autocomplete": "one-time-code", "inputmode": "numeric"}


class CodeField(forms.CharField):
    widget = forms.TextInput(attrs=_CODE_INPUT)

    def to_python(self, value: Any) -> str:
        return "".join(str(value or "").split())  # Apps show it as "123 456".


class SignInForm(AuthenticationForm):
    code = CodeField(
        label="Authenticator code",
        required=False,
        max_length=8,
        help_text="Leave this empty the first time you sign in.",
    )
    error_messages = dict.fromkeys(
        ["invalid_login", "inactive"], "The username, password or code is not right."
    )

    def clean_username(self) -> str:
        typed: str = self.cleaned_data["username"]
        known = User.objects.filter(username__iexact=typed).values_list("username", flat=True)
        return typed if typed in known else known.first() or typed

    def confirm_login_allowed(self, user: Any) -> None:
        if not (roles.role_of(user) and self._passes_second_factor(user)):
            # Counts toward the lockout like a wrong password, and reads the same.
            credentials = {"username": user.username}
            user_login_failed.send(__name__, credentials=credentials, request=self.request)
            raise self.get_invalid_login_error()

    def _passes_second_factor(self, user: Any) -> bool:
        if not roles.needs_second_factor(user):
            return True
        with transaction.atomic():  # Locked, so that a code works once.
            device = TOTPDevice.objects.select_for_update().filter(user=user).first()
            user.otp_device = device  # django-otp keeps it in the session at login.
            return device is None or bool(device.verify_token(self.cleaned_data.get("code")))


class EnrolmentForm(forms.Form):
    code = CodeField(label="The code that the app shows now", max_length=8)

    def __init__(self, device: TOTPDevice, data: Any) -> None:
        super().__init__(data)
        self.device = device

    def clean_code(self) -> str:
        code: str = self.cleaned_data["code"]
        totp = TOTP(self.device.bin_key)
        if not (code.isdecimal() and totp.verify(int(code), self.device.tolerance)):
            raise forms.ValidationError("That code is not right. Try the next one.")
        self.device.last_t = totp.t()
        return code


def must_enrol(request: HttpRequest) -> bool:
    user = request.user
    if not roles.role_of(user) or not roles.needs_second_factor(user):
        return False
    return not TOTPDevice.objects.filter(user=user).exists()


def enrol(request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    if not must_enrol(request):
        return redirect("admin:index")
    # In the session until it is confirmed, so that no other sign-in ever sees this key.
    key = request.session.setdefault("authenticator_key", default_key())
    device = TOTPDevice(user=request.user, name="Authenticator app", key=key)
    form = EnrolmentForm(device, request.POST or None)
    if form.is_valid():
        with transaction.atomic():
            user = User.objects.select_for_update().get(username=request.user.get_username())
            if must_enrol(request):
                device.save()
                audit.record(user, "Set up an authenticator")
                django_otp.login(request, device)
        del request.session["authenticator_key"]
        return redirect("admin:index")
    context |= {
        "title": "Set up two-factor sign-in",
        "form": form,
        "picture": segno.make(device.config_url).svg_data_uri(scale=4, light="white"),
        "secret": b32encode(device.bin_key).decode(),
    }
    return TemplateResponse(request, "backoffice/enrol.html", context)


def lockout_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Failures count against the account, however it is spelled. Behind a proxy, every person has
    the same address or one that they can choose."""
    return str((credentials or {}).get("username") or "").lower()


def locked_out(request: HttpRequest, response: TemplateResponse, *_: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    context = (response.context_data or {}) | {"title": "Too many tries", "minutes": minutes}
    return TemplateResponse(request, "backoffice/locked_out.html", context, status=429).render()
