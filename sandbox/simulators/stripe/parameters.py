"""Reads Stripe's form encoding, and refuses what Stripe's parameter validation refuses."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from sandbox.simulators.cards import CURRENCIES
from sandbox.simulators.stripe.errors import refusal
from sandbox.simulators.wire import Json

Reader = Callable[[str, Any], Any]
Schema = Mapping[str, Reader]

EXPANDABLE = frozenset(
    {"data", "latest_charge", "charge", "payment_intent", "payment_method", "customer", "refunds"}
    | {"source", "balance_transaction", "failure_balance_transaction"}
)
DEEPEST_EXPANSION = 4
MOST_PAIRS, LONGEST_KEY, LONGEST_VALUE = 50, 40, 500


def decode(form: str) -> Json:
    """Turn `a[b]=1&c[]=2` into nested dictionaries; a list's keys are its positions."""
    decoded: Json = {}
    for name, value in parse_qsl(form, keep_blank_values=True):
        *parents, leaf = name.replace("]", "").split("[")
        level = decoded
        for parent in parents:
            level = level.setdefault(parent, {})
            if not isinstance(level, dict):
                raise refusal(f"Invalid object: {name}", param=name)
        level[leaf or str(len(level))] = value
    return decoded


def read(given: Json, schema: Schema, required: tuple[str, ...] = ()) -> Json:
    for name in given:
        if name == "payment_method_types":
            message = "payment_method_types is no longer supported."
            raise refusal(message, code="payment_method_types_no_longer_supported", param=name)
        if name not in schema:
            message = f"Received unknown parameter: {name}"
            raise refusal(message, code="parameter_unknown", param=name)
    for name in required:
        if name not in given:
            raise refusal(f"Missing required param: {name}.", code="parameter_missing", param=name)
    return {name: schema[name](name, value) for name, value in given.items()}


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise refusal(f"Invalid string: {name}", param=name)
    if not value:
        raise refusal(f"{name} cannot be empty.", code="parameter_invalid_empty", param=name)
    return value


def integer(name: str, value: Any, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text(name, value)) or int(value) < least:
        message = f"{name} must be an integer of at least {least}."
        raise refusal(message, code="parameter_invalid_integer", param=name)
    return int(value)


def one_of(*choices: str) -> Reader:
    def choose(name: str, value: Any) -> Any:
        if value not in choices:
            raise refusal(f"Invalid {name}: must be one of {', '.join(choices)}", param=name)
        return value

    return choose


def boolean(name: str, value: Any) -> bool:
    return bool(one_of("true", "false")(name, text(name, value).lower()) == "true")


def nested(name: str, value: Any) -> Json:
    if not isinstance(value, dict):
        raise refusal(f"Invalid object: {name}", param=name)
    return value


def texts(name: str, value: Any) -> list[str]:
    return [text(name, item) for item in nested(name, value).values()]


def currency(name: str, value: Any) -> str:
    if text(name, value).upper() not in CURRENCIES:
        raise refusal(f"Invalid currency: {value}.", param=name)
    return str(value)


def metadata(name: str, value: Any) -> Json:
    pairs = nested(name, value)
    if len(pairs) > MOST_PAIRS or any(
        len(key) > LONGEST_KEY or not isinstance(item, str) or len(item) > LONGEST_VALUE
        for key, item in pairs.items()
    ):
        limits = f"{MOST_PAIRS} keys of {LONGEST_KEY} characters, with values of {LONGEST_VALUE}"
        raise refusal(f"Metadata can have up to {limits}.", param=name)
    return {key: item for key, item in pairs.items() if item}


def expansions(name: str, value: Any) -> list[str]:
    paths = texts(name, value)
    for path in paths:
        steps = path.split(".")
        if len(steps) > DEEPEST_EXPANSION or not EXPANDABLE.issuperset(steps):
            raise refusal(f"This property cannot be expanded ({path}).", param=name)
    return paths


def period(name: str, value: Any) -> dict[str, int]:
    bounds = value if isinstance(value, dict) else {"gte": value, "lte": value}
    comparison = one_of("gt", "gte", "lt", "lte")
    return {comparison(name, key): integer(name, bound, 0) for key, bound in bounds.items()}


RETRIEVE: Schema = {"expand": expansions}
LIST: Schema = {
    **RETRIEVE,
    "limit": integer,
    "starting_after": text,
    "ending_before": text,
    "created": period,
}
LIST_OF_PAYMENT: Schema = {**LIST, "payment_intent": text, "charge": text}
SEARCH: Schema = {**RETRIEVE, "query": text, "limit": integer, "page": text}
CONFIRM: Schema = {
    **RETRIEVE,
    "payment_method": text,
    "confirmation_token": text,
    "payment_method_options": nested,
    "allowed_payment_method_types": texts,
    "capture_method": one_of("automatic", "automatic_async", "manual"),
    "setup_future_usage": one_of("on_session", "off_session"),
    "return_url": text,
    "off_session": boolean,
    "use_stripe_sdk": boolean,
    "error_on_requires_action": boolean,
    "receipt_email": text,
    "shipping": nested,
    "radar_options": nested,
}
CREATE: Schema = {
    **CONFIRM,
    "amount": integer,
    "currency": currency,
    "confirm": boolean,
    "confirmation_method": one_of("automatic", "manual"),
    "automatic_payment_methods": nested,
    "customer": text,
    "description": text,
    "statement_descriptor_suffix": text,
    "metadata": metadata,
}
CAPTURE: Schema = {
    **RETRIEVE,
    "amount_to_capture": integer,
    # Multicapture needs a pricing plan that this account does not have.
    "final_capture": one_of("true"),
    "metadata": metadata,
}
CANCEL: Schema = {
    **RETRIEVE,
    "cancellation_reason": one_of("duplicate", "fraudulent", "requested_by_customer", "abandoned"),
}
REFUND: Schema = {
    **RETRIEVE,
    "payment_intent": text,
    "charge": text,
    "amount": integer,
    "reason": one_of("duplicate", "fraudulent", "requested_by_customer"),
    "metadata": metadata,
}
CUSTOMER: Schema = {"email": text, "name": text, "description": text, "metadata": metadata}
