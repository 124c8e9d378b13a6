import json
from urllib.parse import parse_qs

import pytest

from payments.money import Money
from payments.providers.protocol import Unsupported
from tests.payments.providers.samples import (
    ADYEN,
    CAPTURE,
    REFUND,
    STRIPE,
    answer,
    intent,
    purchase,
    result,
    subject,
)


def sent(adapter, money):
    """The numbers on the wire for an authorization, a capture and a refund."""
    requests = [adapter.prepare_authorization(purchase(money=money))]
    requests += [
        adapter.prepare_operation(subject(k, "id", money=money)) for k in (CAPTURE, REFUND)
    ]
    if adapter is ADYEN:
        return [json.loads(request.body)["amount"]["value"] for request in requests]
    names = ("amount", "amount_to_capture", "amount")
    return [int(parse_qs(r.body)[name][0]) for r, name in zip(requests, names, strict=True)]


def read(adapter, number, currency):
    body = {
        STRIPE: intent(amount_capturable=number, currency=currency.lower()),
        ADYEN: result(amount={"value": number, "currency": currency}),
    }[adapter]
    return answer(adapter, body).facts[0]


@pytest.mark.parametrize(
    ("adapter", "currency", "ours", "theirs"),
    [
        (STRIPE, "USD", 1999, 1999),
        (STRIPE, "JPY", 500, 500),
        (STRIPE, "KWD", 5120, 5120),
        (STRIPE, "ISK", 500, 50_000),
        (STRIPE, "CLP", 500, 500),
        (STRIPE, "IDR", 1_500_050, 1_500_050),
        (STRIPE, "MGA", 50_000, 500),
        (ADYEN, "USD", 1999, 1999),
        (ADYEN, "JPY", 500, 500),
        (ADYEN, "KWD", 5124, 5124),
        (ADYEN, "ISK", 500, 50_000),
        (ADYEN, "UGX", 500, 500),
        (ADYEN, "CLP", 500, 50_000),
        (ADYEN, "IDR", 1_500_000, 15_000),
        (ADYEN, "CVE", 50_000, 500),
        (ADYEN, "MGA", 50_050, 50_050),
    ],
)
def test_each_provider_gets_and_gives_its_own_number(adapter, currency, ours, theirs):
    assert sent(adapter, Money(ours, currency)) == [theirs] * 3
    fact = read(adapter, theirs, currency)
    assert (fact.money, fact.objection) == (Money(ours, currency), "")


@pytest.mark.parametrize(
    ("adapter", "money", "reason"),
    [
        (STRIPE, Money(500, "UGX"), "how many decimals it gives UGX"),
        (STRIPE, Money(5000, "IQD"), "how many decimals it gives IQD"),
        (STRIPE, Money(5124, "KWD"), "multiples of 0.010 KWD"),
        (STRIPE, Money(50_050, "MGA"), "multiples of 1.00 MGA"),
        (STRIPE, Money(2**62, "ISK"), "more than Stripe can count"),
        (ADYEN, Money(1_500_050, "IDR"), "multiples of 1.00 IDR"),
        (ADYEN, Money(500, "BIF"), "how many decimals it gives BIF"),
    ],
)
def test_what_does_not_convert_exactly_is_refused_with_the_reason(adapter, money, reason):
    with pytest.raises(Unsupported, match=reason):
        sent(adapter, money)


@pytest.mark.parametrize(
    ("adapter", "number", "currency"),
    [(STRIPE, 550, "ISK"), (STRIPE, 500, "UGX"), (ADYEN, 550, "CLP"), (ADYEN, 500, "ZZZ")],
)
def test_a_provider_s_number_that_does_not_convert_is_objected_to(adapter, number, currency):
    assert currency in read(adapter, number, currency).objection
