"""From the storefront's amount to the provider's number, and back through its report."""

import pytest
from django.core.management import CommandError

from tests.harness import card
from tests.reconciliation.books import command, settlement, stranger

# Charged and refunded, in ISO 4217 minor units.
CHARGE, REFUND = 5_120, 1_020
AT_BOTH = {"USD": (5_120, 1_020), "JPY": (5_120, 1_020), "KWD": (5_120, 1_020)}
AT_BOTH |= {"ISK": (512_000, 102_000)}
# UGX is refused for Stripe.
RECEIVED = {"stripe": AT_BOTH, "adyen": AT_BOTH | {"UGX": (5_120, 1_020)}}
RATES = {"USD": "0.9", "JPY": "0.006", "KWD": "3", "ISK": "0.007", "UGX": "0.00025"}


def test_charges_and_refunds_in_odd_units_reconcile(shop, workers, simulator, provider):
    simulator.settle_in("EUR", RATES)
    for currency in RECEIVED[provider]:
        answer = shop.pay(card(provider), reference=currency, currency=currency, amount=CHARGE)
        workers.run(0)
        shop.do("refunds", answer.json(), amount=REFUND)
    workers.run(0)
    books = {e["currency"]: (e["captured"], e["refunded"]) for e in simulator.books()}
    assert books == RECEIVED[provider]

    simulator.publish_today()
    assert command("fetch_reports", "--provider", provider, "--to", "today")["errors"] == []
    result = command("reconcile", "--to", "today")
    assert (result["matched"], result["unverified"], result["open"]) == (2 * len(books), 0, {})


@pytest.mark.parametrize("provider", ["adyen"])
@pytest.mark.parametrize("currency", ["ISK", "CLP"])
def test_a_fraction_of_a_whole_currency_is_refused_with_its_cell(db, report, currency):
    def with_fraction(line):
        return settlement(line) | {"Net Credit (NC)": "4969.55"}

    with pytest.raises(CommandError, match=r"Line 2.*Net Credit \(NC\)"):
        report([stranger(currency=currency)], with_fraction)
