import io
import re
from base64 import b32decode
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.test import Client
from django_otp.oath import totp

from backoffice import staff
from backoffice.models import AuditEntry, Role
from tests.backoffice.desk import code_for, hidden_fields, text_of

pytestmark = pytest.mark.django_db
HOME = "Is the money right?"


def sign_in(username, password, code="", client=None, **headers):
    form = {"username": username, "password": password, "code": code}
    return (client or Client()).post("/admin/login/", form, follow=True, headers=headers)


def last_line_of(*command):
    call_command(*command, stdout=(out := io.StringIO()))
    return out.getvalue().splitlines()[-1]


def enrol(page):
    key = b32decode(re.search(r'id="secret">(\w+)<', page.text)[1])
    return page.client.post("/admin/enrol/", {"code": f"{totp(key):06}"}, follow=True)


def test_the_first_sign_in_opens_nothing_until_an_authenticator_is_set_up():
    page = sign_in("Noor", last_line_of("create_staff", "noor", "--role", "viewer"))
    assert "Set up two-factor" in text_of(page)
    assert page.client.get("/admin/payments/payment/").status_code == 302
    assert "not right" in text_of(page.client.post("/admin/enrol/", {"code": "12345"}))
    assert HOME in text_of(enrol(page))


def test_a_sign_in_that_stopped_halfway_cannot_enrol_after_the_owner_has():
    login = staff.create("noor", Role.FINANCE)
    first, second = sign_in(*login[:2]), sign_in(*login[:2])
    assert HOME in text_of(enrol(second))
    assert "Sign in" in text_of(enrol(first))
    assert first.client.get("/admin/").status_code == 302


def test_later_sign_ins_take_a_code_that_works_once(fay, clock):
    assert "not right" in text_of(sign_in("fay", fay.password))
    clock.shift(timedelta(seconds=5))
    code = code_for("fay")
    assert HOME in text_of(sign_in("fay", fay.password, f"{code[:3]} {code[3:]}"))
    assert "not right" in text_of(sign_in("fay", fay.password, code))


@pytest.mark.parametrize("wrong", ["password", "code"])
def test_five_failures_lock_one_account_whatever_the_address(fay, finn, clock, wrong):
    password = "guess" if wrong == "password" else fay.password
    for number, name in enumerate(["fay", "FAY", "Fay", "fay ", "faY"]):
        sign_in(name, password, "abc", x_forwarded_for=f"192.0.2.{number}")
    clock.shift(timedelta(minutes=1))

    locked = sign_in("fay", fay.password, code_for("fay"))
    assert (locked.status_code, "locked for 15 minutes" in text_of(locked)) == (429, True)
    assert AuditEntry.objects.filter(actor="fay", action="Locked out").exists()
    assert HOME in text_of(sign_in("finn", finn.password, code_for("finn")))
    clock.shift(timedelta(minutes=15))
    assert HOME in text_of(sign_in("fay", fay.password, code_for("fay")))


def test_an_administrator_can_lift_a_lockout(fay, ada):
    for _ in range(5):
        sign_in("fay", "guess")
    ada.do("unlock", fay.user.pk)
    assert HOME in text_of(sign_in("fay", fay.password, code_for("fay")))


def test_signing_in_works_behind_a_tls_proxy(fay, settings):
    browser = Client(enforce_csrf_checks=True)
    form = {"username": "fay", "password": fay.password, "code": code_for("fay")}
    token = hidden_fields(browser.get("/admin/login/"))
    elsewhere = browser.post(
        "/admin/login/", token | form, headers={"Origin": "https://other.test"}
    )
    public = browser.post("/admin/login/", token | form, headers={"Origin": settings.PUBLIC_URL})
    assert (elsewhere.status_code, public.status_code) == (403, 302)


def test_a_reset_ends_sessions_and_enrols_afresh(fay):
    password = last_line_of("reset_staff", "fay")
    assert fay.get("").status_code == 302
    assert "Set up two-factor" in text_of(sign_in("fay", password))


def test_create_staff_refuses_a_name_that_is_taken(fay):
    with pytest.raises(CommandError, match="already exists"):
        call_command("create_staff", "FAY", "--role", "administrator")


def test_a_user_without_a_role_cannot_sign_in():
    User.objects.create_user("nobody", password="a long password", is_staff=True)
    assert "not right" in text_of(sign_in("nobody", "a long password"))


def test_sandbox_logins_work_at_once_and_only_in_the_sandbox(settings):
    [first, _] = logins = staff.sandbox_logins()
    page = sign_in(first.username, first.password)
    assert HOME in text_of(page)
    assert staff.sandbox_logins() == logins
    assert page.client.get("/admin/").status_code == 200

    settings.SANDBOX = False
    assert page.client.get("/admin/").status_code == 302
    assert "not right" in text_of(sign_in(first.username, first.password))
    with pytest.raises(ImproperlyConfigured):
        staff.sandbox_logins()


def test_taking_a_role_away_ends_access_at_once_but_not_ones_own(ada, fay):
    assert "Only another administrator" in ada.do("role", ada.user.pk, role="0")
    ada.do("role", fay.user.pk, role="0")
    assert (ada.get("").status_code, fay.get("").status_code) == (200, 302)


def test_only_the_admin_pays_for_sessions_and_users(client):
    assert not hasattr(client.get("/healthz").wsgi_request, "session")
    assert hasattr(client.get("/admin/login/").wsgi_request, "session")
