import re
from base64 import b32decode

import pytest
from django_otp.oath import totp
from playwright.sync_api import expect

from backoffice import staff
from backoffice.models import Role
from payments.models import Concern, Event
from reconciliation import uploads
from reconciliation.models import Mismatch, Report
from tests.backoffice.desk import code_for
from tests.backoffice.trouble import stripe_report

pytestmark = pytest.mark.django_db(transaction=True)
expect.set_options(timeout=20_000)  # A page can take its time on a busy machine.


class Person:
    def __init__(self, page, server):
        self.page, self.root, self.faults = page, f"{server.url}/admin/", []
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(server.url) or self.faults.append(r.url))

    def sign_in(self, username, password, code=""):
        self.page.goto(self.root)
        self.fill({"Username": username, "Password": password, "Authenticator code": code})
        self.press("Sign in")

    def fill(self, answers):
        for label, value in answers.items():
            field = self.page.get_by_label(label)
            field.check() if value is True else field.fill(value)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.locator("main").get_by_role("link", name=name).first.click()

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def resolve(self, mismatch, action, answers=None):
        self.page.goto(f"{self.root}reconciliation/mismatch/{mismatch.pk}/")
        self.follow(action)
        if answers is not None:
            self.fill(answers)
            self.press("Preview")
        self.confirm()

    def confirm(self):
        self.fill({"Reason": "Checked with the provider."})
        self.page.locator("[name=confirm]").dblclick()
        self.sees(re.compile("Done|approval by a second person"))

    def approve(self):
        self.page.goto(f"{self.root}backoffice/decision/")
        self.page.locator("tbody a").first.click()
        self.fill({"Reason": "Agreed."})
        self.press("Approve")
        self.sees("Done")


@pytest.fixture
def noor(page, live_server, trouble):
    """Signs in for the first time."""
    person, login = Person(page, live_server), staff.create("noor", Role.FINANCE)
    person.sign_in(login.username, login.password)
    key = b32decode(page.locator("#secret").inner_text())
    person.fill({"The code that the app shows": f"{totp(key):06}"})
    person.press("Finish")
    person.sees("Is the money right?")
    yield person
    assert person.faults == []


@pytest.fixture
def approver(chromium, live_server, trouble, finn):
    with chromium.new_context() as context:
        person = Person(context.new_page(), live_server)
        person.sign_in("finn", finn.password, code_for("finn"))
        yield person


def books(simulator, order):
    """What the provider holds, has captured and has refunded, for each of the order's payments."""
    return [(e["held"], e["captured"], e["refunded"]) for e in simulator.books(order)]


def test_each_kind_that_reports_bring_is_resolved(trouble, noor, approver, stripe, adyen):
    for kind in Mismatch.Kind.values:
        getattr(trouble, kind)(kind)
    stripe.plant_charge(10_000)  # What is missing at the provider, under another id.
    found = {mismatch.kind: mismatch for mismatch in trouble.reconcile()}
    assert found.keys() == set(Mismatch.Kind.values)

    noor.resolve(found["missing_locally"], "Adopt the charge", {})
    approver.approve()
    noor.resolve(found["duplicate_charge"], "Refund the charge")
    noor.resolve(found["amount_differs"], "Write off")
    other_id = stripe.books()[-1]["id"]
    noor.resolve(found["missing_at_provider"], "Link two records", {other_id: True})
    noor.resolve(found["incomplete_report"], "Mark as settled")
    approver.approve()
    trouble.workers.run(1)

    assert books(stripe, "missing_locally") == [(0, 0, 0), (0, 10_000, 0)]
    assert Event.objects.filter(type="payment.captured", payment__reference="missing_locally")
    assert books(stripe, "duplicate_charge") == [(0, 10_000, 0), (0, 10_000, 10_000)]
    for untouched in ("amount_differs", "missing_at_provider"):
        assert books(stripe, untouched) == [(0, 10_000, 0)]
    assert adyen.requests("refund") == []
    assert trouble.reconcile() == []


def test_each_kind_that_payments_raise_is_resolved(trouble, noor, approver, stripe, adyen):
    kinds = [kind for kind in Concern.Kind.values if kind != "amount_differs"]
    for kind in reversed(kinds):
        getattr(trouble, kind)(kind)
    found = {mismatch.kind: mismatch for mismatch in trouble.queue()}
    assert found.keys() == set(kinds)

    [refund] = adyen.books("unknown_outcome")[0]["refunds"]
    confirmed = {"Where it confirmed that": "Ticket 7", "The provider's id for it": refund["id"]}
    noor.resolve(
        found["unknown_outcome"], "Close the unknown", confirmed | {"refund went through": True}
    )
    approver.approve()
    never = {"Where it confirmed that": "Ticket 8", "did not happen": True}
    noor.resolve(found["capture_failed"], "Close the unknown", never)
    approver.approve()
    stripe.heal()
    noor.resolve(found["hold_not_released"], "Ask the provider again")
    noor.resolve(found["refund_failed"], "Refund again")
    noor.resolve(found["duplicate_refund"], "Write off")

    noor.page.goto(f"{noor.root}reconciliation/mismatch/")
    noor.fill({"Tick all rows": True})
    noor.press("Mark as settled")
    expect(noor.page.locator(".effects")).to_have_count(5)
    noor.confirm()
    noor.sees("Nothing needs a person")

    adyen.heal()
    trouble.workers.run(1)
    assert {kind: books(stripe, kind) + books(adyen, kind) for kind in kinds} == {
        "unknown_outcome": [(0, 10_000, 4_000)],
        "capture_failed": [(0, 0, 0)],
        "hold_not_released": [(0, 0, 0)],
        "refund_failed": [(0, 10_000, 3_000)],
        "duplicate_refund": [(0, 10_000, 2_000)],
        "untrusted_news": [(0, 10_000, 0)],
        "late_capture": [(0, 10_000, 10_000)],
        "refund_and_dispute": [(0, 10_000, 3_000)],
        "contradiction": [(0, 0, 0)],
        "processing_failed": [],
    }
    assert trouble.queue() == []


def test_a_report_is_previewed_before_a_worker_imports_it(noor):
    def choose(content):
        file = {"name": "balance.csv", "mimeType": "text/csv", "buffer": content.encode()}
        noor.page.get_by_label("File").set_input_files(file)
        noor.press("Preview")

    noor.page.goto(f"{noor.root}reconciliation/report/upload/")
    noor.page.get_by_label("Provider").select_option("stripe")
    choose(stripe_report().replace("49.99", "lots"))
    expect(noor.page.locator("#preview .bad")).to_contain_text("lots")
    choose(stripe_report())
    noor.sees("49.99 EUR")
    assert not Report.objects.exists()

    noor.press("Import")
    noor.sees("A worker is importing it")
    uploads.import_next()
    noor.page.reload()
    noor.sees("Imported")
    assert Report.objects.get().gross == {"EUR": 4_999}
