"""Schemathesis makes requests from the OpenAPI file, valid or not, and checks the answers."""

import uuid

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from config.wsgi import application
from tests.harness import card

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
EXAMPLES = 20


@pytest.fixture
def payments(shop):
    """Made-up ids would get no further than a 404."""
    challenge = {"reference": "challenged", "return_url": "https://shop.example/thanks"}
    answers = [
        shop.pay(),
        shop.pay(reference="held", capture="manual"),
        shop.pay(card("adyen", "3ds"), **challenge),
    ]
    return [answer.json()["id"] for answer in answers]


def test_every_answer_is_one_that_the_file_describes(shop, payments):
    schema = schemathesis.openapi.from_wsgi("/openapi.json", application)
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) == 9
    statuses = set()

    for operation in operations:
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.sampled_from([*payments, None]))
        def check(case, payment):
            if payment and case.path_parameters:
                case.path_parameters["id"] = payment
            if payment and isinstance(case.body, dict) and case.operation.path == "/v1/payments":
                case.body |= {"currency": "EUR", "payment_methods": [card("stripe")]}
            headers = {"Authorization": f"Bearer {shop.api_key}"}
            if payment:
                headers["Idempotency-Key"] = str(uuid.uuid4())
            statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

        check()
    assert statuses >= {200, 201, 400, 404, 409}
