"""Walks every address and action that the site has, so that a new one cannot be left out."""

import re

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve, reverse

from backoffice import actions, cells
from backoffice.models import AuditEntry, Decision, Role
from backoffice.urls import site
from payments import storefronts
from payments.models import Pause, Storefront
from reconciliation import uploads
from reconciliation.models import Day
from tests.backoffice.desk import Desk, hidden_fields
from tests.backoffice.trouble import stripe_report
from webhooks import feed
from webhooks.models import Delivery

pytestmark = pytest.mark.django_db(transaction=True)

HOSTILE = "<x-evil a=\"'>{{7*7}}</script>"
PUBLIC = {"login", "logout", "enrol"}
# Stated here, not read from the code. Whatever is not named is open to a viewer.
FOR_FINANCE = ("/admin/act/", "/admin/reconciliation/report/upload/")
FOR_ADMINISTRATORS = (
    "/admin/auth/user/",
    "/admin/payments/storefront/add/",
    *(f"/admin/act/{name}/" for name in ("pause", "resume", "role", "unlock", "webhook-url")),
    *(f"/admin/act/{name}/" for name in ("rotate-key", "revoke-key", "rotate-secret")),
)


def least_role(url):
    if url.startswith(FOR_ADMINISTRATORS):
        return Role.ADMINISTRATOR
    return Role.FINANCE if url.startswith(FOR_FINANCE) else Role.VIEWER


@pytest.fixture
def everything(trouble, shop, stripe, fay, settings):
    """A row of every sort, with hostile text wherever outsiders or staff can put any."""
    Storefront.objects.update(name=HOSTILE, webhook_url=f"{settings.PUBLIC_URL}/{HOSTILE}")
    large = trouble.pay(HOSTILE, amount=90_000, metadata={HOSTILE: HOSTILE}, key=HOSTILE)
    trouble.missing_locally(f"{HOSTILE}1")
    trouble.refund_and_dispute(f"{HOSTILE}2")
    trouble.refund_failed(f"{HOSTILE}3")
    trouble.pay(f"{HOSTILE}4", capture="manual")
    trouble.missing_at_provider(f"{HOSTILE}6")
    stripe.pay_out()
    report = SimpleUploadedFile(
        HOSTILE.replace("/", ""), stripe_report(f"{HOSTILE}1", HOSTILE).encode()
    )
    form = {"provider": "stripe", "file": report, "import": ""}
    assert fay.client.post("/admin/reconciliation/report/upload/", form).status_code == 302
    uploads.import_next()
    trouble.reconcile()
    trouble.processing_failed(HOSTILE)
    trouble.capture_failed(f"{HOSTILE}5")
    for mismatch in trouble.queue():
        fay.client.post(cells.link(mismatch).url, {"note": HOSTILE})
    fay.preview("refund", large["id"], amount="600").confirm(reason=HOSTILE)
    Pause.objects.create(scope="adyen", reason=HOSTILE)
    feed.publish_all()
    Delivery.objects.update(status="given_up", due_at=None)


def named_routes(patterns):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from named_routes(pattern.url_patterns)
        elif pattern.name:
            yield pattern.name, list(pattern.pattern.regex.groupindex)


def addresses(*, rows):
    """Every route, with up to so many rows for each that takes one."""
    listings = {
        model._meta.label_lower.replace(".", "_"): each for model, each in site._registry.items()
    }
    day = Day.objects.filter(provider="stripe").earliest("date")
    for name, parameters in named_routes(site.get_urls()):
        if parameters == ["pk"]:
            subjects = listings[name.rpartition("_")[0]].rows().order_by("pk")[:rows]
            assert subjects, name
            yield from (reverse(f"admin:{name}", args=[row.pk]) for row in subjects)
        elif name == "day":
            yield reverse("admin:day", args=[day.provider, day.date])
        elif name == "act":
            yield from map(address_of, actions.ALL)
        elif name not in PUBLIC:
            yield reverse(f"admin:{name}")


def address_of(kind):
    subjects = kind.model._default_manager.order_by("pk")[:50]
    if kind.name in ("pause", "resume"):
        subjects = [kind.find("stripe"), kind.find("adyen")]
    fitting = (each for each in subjects if kind(each).fits())
    subject = next(fitting, None) or subjects[0]  # Then the page says that it does not apply.
    return reverse("admin:act", args=[kind.name], query={"id": subject.pk})


def test_each_role_reaches_what_it_may_and_nothing_else(everything, fay, ada):
    urls = list(addresses(rows=1))
    desks = {Role.VIEWER: Desk("val", Role.VIEWER), Role.FINANCE: fay, Role.ADMINISTRATOR: ada}
    half_signed_in = Client()
    half_signed_in.force_login(ada.user, "django.contrib.auth.backends.ModelBackend")

    for url in urls:
        for outsider in (Client(), half_signed_in):
            assert outsider.get(url)["Location"].startswith("/admin/login/"), url
        for role, desk in desks.items():
            status = desk.client.get(url, follow=True).status_code
            assert status == (200 if role >= least_role(url) else 403), (role, url)

    # With a valid form, taken from someone who may.
    before = (list(Decision.objects.values()), list(Pause.objects.values()))
    for url in urls:
        takes_posts = re.search(r"/(decision|mismatch)/\d", url)
        needed = Role.FINANCE if takes_posts else least_role(url)
        if below := [desk for role, desk in desks.items() if role < needed]:
            page = ada.client.get(url)
            form = {} if page.streaming else hidden_fields(page)
            form |= {"confirm": "", "approve": "", "reason": "Why not", "note": "Hello"}
            assert {desk.client.post(url, form).status_code for desk in below} == {403}, url
    assert (list(Decision.objects.values()), list(Pause.objects.values())) == before


def test_hostile_text_stays_text_and_every_link_leads_somewhere(everything, ada):
    shown, links = set(), set()
    for url in [*addresses(rows=8), reverse("admin:search", query={"q": HOSTILE})]:
        response = ada.client.get(url, follow=True)
        if not response.streaming:
            assert "<x-evil" not in response.text, url
            if "&lt;x-evil a=&quot;&#x27;&gt;{{7*7}}" in response.text:
                shown.add(resolve(url.partition("?")[0]).url_name)
            links |= set(re.findall(r'(?:href|src|action)="([^"?#]+)', response.text))
    changes = ("payments_payment", "reconciliation_mismatch", "reconciliation_report")
    assert {f"{name}_change" for name in changes} | {"index", "search", "act"} <= shown
    assert "reconciliation_reportrow_changelist" in shown
    for link in links - {"export/"}:
        assert link.startswith(("/admin/", "/static/")), link
        assert link.startswith("/static/") or resolve(link).url_name, link


def test_no_list_runs_more_queries_for_more_rows(everything, ada, monkeypatch):
    storefronts.create("Second shop")
    lists = [
        url + "?status="
        for url in addresses(rows=1)
        if resolve(url.partition("?")[0]).url_name.endswith("changelist")
    ]

    lists.remove("/admin/payments/providerstate/?status=")  # It has no rows to page through.

    def queries(url, rows):
        monkeypatch.setattr("backoffice.listing.PAGE_ROWS", rows)
        with CaptureQueriesContext(connection) as captured:
            ada.get(url)
        return len(captured)

    # One row may lack a relation, which spares the one query that fetches it for all.
    assert {url for url in lists if queries(url, 50) > queries(url, 1) + 1} == set()


def test_pages_work_and_say_what_to_do_before_there_is_any_data(ada):
    for model in site._registry:
        page = ada.get(cells.list_url(model))
        if model not in (User, AuditEntry) and "providerstate" not in page.request["PATH_INFO"]:
            assert re.search(r'class="card empty">[^<]{40}', page.text), model
    assert "Nothing at stake" in ada.read("")
    assert "No report covers this month" in ada.read("month/")


@pytest.mark.parametrize(
    "path",
    [
        *("payments/payment/nope/", "payments/payment/add/", "payments/payment/x/delete/"),
        *("reconciliation/mismatch/abc/", f"reconciliation/mismatch/{'9' * 30}/", "auth/group/"),
        *("act/nope/?id=1", "act/write-off/?id=abc", "act/refund/?id=%00", "act/pause/?id=paypal"),
        *("day/paypal/2026-01-01/", "day/stripe/2026-13-01/", "day/stripe/9999-12-31/"),
    ],
)
def test_an_address_that_names_nothing_says_so(db, ada, path):
    response = ada.get(path)
    assert (response.status_code, "Nothing here" in response.text) == (404, True)


def test_a_large_upload_is_refused_before_it_is_read(fay):
    url = "/admin/reconciliation/report/upload/"
    assert Client().post(url, CONTENT_LENGTH=str(2**21)).status_code == 413
    assert "1024 MB at most" in fay.client.post(url, CONTENT_LENGTH=str(2**31)).text
