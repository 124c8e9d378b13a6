"""Staff accounts. They are made and reset only from the command line, so that nobody can get a
second identity through the browser and approve their own requests."""

import secrets
from typing import NamedTuple

from axes.utils import reset as lift_lockout
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils.crypto import salted_hmac
from django_otp.plugins.otp_totp.models import TOTPDevice

from backoffice import audit
from backoffice.models import Member, Role

COMMAND_LINE = "command line"
# Two people, so that a second approval can be tried out.
SANDBOX_STAFF = {"admin": Role.ADMINISTRATOR, "finance": Role.FINANCE}


class Login(NamedTuple):
    username: str
    password: str
    role: Role


@transaction.atomic
def create(username: str, role: Role, *, email: str = "") -> Login:
    """Raises ValidationError."""
    user = User(username=username.lower(), email=email, is_staff=True)
    password = _new_password(user)
    user.full_clean()
    user.save()
    Member.objects.create(user=user, role=role)
    audit.record(COMMAND_LINE, "Create staff", user, detail=role.label)
    return Login(user.username, password, role)


@transaction.atomic
def reset(user: User) -> str:
    """A new password, which ends every session. The next sign-in enrols a new authenticator."""
    password = _new_password(user)
    user.save(update_fields=["password"])
    TOTPDevice.objects.filter(user=user).delete()
    lift_lockout(username=user.username.lower())
    audit.record(COMMAND_LINE, "Reset password and authenticator", user)
    return password


def sandbox_logins() -> list[Login]:
    """Logins that work at once, with no authenticator. They stay the same for one local stack."""
    if not settings.SANDBOX:
        raise ImproperlyConfigured("Only the local stack has ready-made logins. Use create_staff.")
    logins = []
    for username, role in SANDBOX_STAFF.items():
        password = salted_hmac("sandbox login", username, algorithm="sha256").hexdigest()[:16]
        user, _ = User.objects.update_or_create(
            username=username, defaults={"is_staff": True, "is_active": True}
        )
        if not (user.password and user.check_password(password)):
            user.set_password(password)
            user.save(update_fields=["password"])
        Member.objects.update_or_create(user=user, defaults={"role": role, "sandbox_only": True})
        lift_lockout(username=username)
        logins.append(Login(username, password, role))
    return logins


def _new_password(user: User) -> str:
    password = secrets.token_urlsafe(15)
    user.set_password(password)
    return password
