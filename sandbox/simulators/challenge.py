"""The page that stands in for a bank's 3-D Secure challenge."""

from html import escape
from string import Template
from typing import Any

from sandbox.simulators.provider import Account
from sandbox.simulators.wire import Request, Response, SimulatorError, with_query

PAGE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>3-D Secure (simulated)</title>
<link rel="icon" href="data:,">
<style>
  body { font: 16px/1.5 system-ui, sans-serif; background: #f1f5f9; color: #0f172a; margin: 0 }
  main { max-width: 24rem; margin: 15vh auto; padding: 2rem; background: #fff; border-radius: 12px }
  h1 { font-size: 1.25rem; margin-top: 0 }
  button { font: inherit; padding: .6rem 1.4rem; border: 0; border-radius: 8px; cursor: pointer }
  button[value=approve] { background: #047857; color: #fff }
</style>
<main><h1>3-D Secure (simulated)</h1>$content</main>
</html>""")
FORM = Template("""<p>Pay <strong>$amount</strong> with the card ending $last4?</p>
<form method="post">
  <button name="outcome" value="approve">Approve</button>
  <button name="outcome" value="fail">Fail</button>
</form>""")


def challenge(account: Account[Any], request: Request, payment_id: str) -> Response:
    payment = account.books.payments.by_id.get(payment_id)
    if payment is None:
        return _notice("There is no such payment.", 404)
    try:
        payment.require("requires_action")
        if request.method != "POST":
            pricing = account.pricing
            amount = f"{pricing.major(payment.amount, payment.currency)} {payment.currency}"
            form = FORM.substitute(amount=escape(amount), last4=payment.card.last4)
            return Response.html(PAGE.substitute(content=form))
        details = account.authenticate(payment, request.body == b"outcome=approve")
    except SimulatorError:
        return _notice("This payment is no longer waiting for you.", 409)
    if not payment.return_url:
        return _notice("Done. You can close this page.", 200)
    return Response(303, headers={"Location": with_query(payment.return_url, details)})


def _notice(text: str, status: int) -> Response:
    return Response.html(PAGE.substitute(content=f"<p>{text}</p>"), status)
