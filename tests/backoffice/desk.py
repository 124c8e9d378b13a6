"""A signed-in member of staff, who fills in pages as a browser would."""

import csv
import html
import io
import re

from django.contrib.auth.models import User
from django.test import Client
from django_otp import DEVICE_ID_SESSION_KEY
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from backoffice import staff
from backoffice.models import Decision


def text_of(response):
    markup = re.sub(r"<(script|style).*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def hidden_fields(response):
    fields = {}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def code_for(username):
    return f"{totp(TOTPDevice.objects.get(user__username=username).bin_key):06}"


class Desk:
    def __init__(self, name, role):
        self.password = staff.create(name, role, email=f"{name}@example.com").password
        self.user = User.objects.get(username=name)
        self.device = TOTPDevice.objects.create(user=self.user)
        self.client = self.new_tab()

    def new_tab(self):
        client = Client()
        client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")
        session = client.session
        session[DEVICE_ID_SESSION_KEY] = self.device.persistent_id
        session.save()
        return client

    def get(self, path, **query):
        return self.client.get(path if path.startswith("/") else f"/admin/{path}", query or None)

    def read(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        return text_of(response)

    def export(self, path, **query):
        response = self.get(f"{path}export/", **query)
        assert response.streaming
        return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))

    def preview(self, action, *ids, **answers):
        """The page has `confirm()`, which presses its button and gives the text that follows."""
        url = f"/admin/act/{action}/?" + "&".join(f"id={pk}" for pk in ids)
        page = self.client.post(url, answers) if answers else self.client.get(url)
        form = hidden_fields(page) | answers | {"confirm": "", "reason": "The shopper asked."}

        def confirm(client=self.client, **changes):
            return text_of(client.post(url, form | changes, follow=True))

        page.confirm = confirm
        return page

    def do(self, action, *ids, **answers):
        return self.preview(action, *ids, **answers).confirm()

    def review(self, verdict="approve", decision=None):
        url = f"/admin/backoffice/decision/{(decision or Decision.objects.latest('pk')).pk}/"
        form = hidden_fields(self.client.get(url)) | {verdict: "", "reason": "I checked."}
        return text_of(self.client.post(url, form, follow=True))


def refunded(simulator):
    """By the provider's own books."""
    refunds = [refund for entry in simulator.books() for refund in entry["refunds"]]
    return [refund["amount"] for refund in refunds if refund["status"] != "failed"]
