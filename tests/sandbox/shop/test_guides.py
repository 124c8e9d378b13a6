"""The examples in docs/integration.md run, and the tables in docs/api.md match the code."""

import re
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import requests

from payments import refusals
from payments.api.serializers import NewPaymentSerializer
from payments.documents import FAILURE_MESSAGES, payment_document
from payments.models import Payment
from sandbox.stack.folders import SOURCE
from sandbox.stack.processes import wait_for
from tests.webhooks.listener import Listener

GUIDE = (SOURCE / "docs" / "integration.md").read_text()
REFERENCE = (SOURCE / "docs" / "api.md").read_text()


def test_the_guides_examples_run(serving, monkeypatch):
    with closing(Listener()) as endpoint:
        made = serving.manage("create_storefront", "Guide", "--webhook-url", endpoint.url).stdout
        monkeypatch.setenv("CHARGEONCE_URL", serving.url)
        monkeypatch.setenv("CHARGEONCE_KEY", made.splitlines()[-1])
        monkeypatch.setenv("CHARGEONCE_WEBHOOK_SECRET", re.search(r"whsec_\S+", made)[0])
        guide = {}
        exec("\n".join(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)), guide)
        assert wait_for(lambda: endpoint.posts, 30)

    approval = {"outcome": "approve"}
    bank = requests.post(guide["send_shopper_to"], approval, allow_redirects=False, timeout=10)
    query = dict(parse_qsl(urlsplit(bank.headers["Location"]).query))
    assert guide["shopper_returned"](query)["status"] == "captured"
    guide["chargeonce"].session.close()

    (_, headers, body), handled = endpoint.posts[0], []
    assert guide["receive"](body + b" ", headers, handled.append) == 400
    assert guide["receive"](body, headers, handled.append) == 204
    assert [event["id"] for event in handled] == [headers["webhook-id"]]


def test_the_reference_has_every_code_and_field():
    for refusal in refusals.Refusal.__subclasses__():
        if refusal.__module__ == refusals.__name__:
            row = re.search(rf"\| `{refusal.code}` \| {refusal.status} \|.*", REFERENCE)
            assert row, refusal.code
            assert row[0].endswith("| Final |") == refusal.final
    for code, message in FAILURE_MESSAGES.items():
        assert f"| `{code}` | {message} |" in REFERENCE
    for field in [*NewPaymentSerializer().fields, *payment_document(Payment())]:
        assert f"`{field}`" in REFERENCE
