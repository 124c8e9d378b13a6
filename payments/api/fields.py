"""DRF is lenient where money cannot be: it would read 49.0 and "49" as 49, and drop a misspelt
field without a word."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from rest_framework import serializers

from payments import card_numbers, refusals
from payments.ids import is_id

MAX_AMOUNT = 999_999_999_999


class Strict(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys()):
            message = f"Unknown field. The fields are: {', '.join(self.fields) or 'none'}."
            raise serializers.ValidationError(
                {name[:40]: [message] for name in sorted(unknown)[:5]}
            )
        values = super().to_internal_value(data)
        return {name: value for name, value in values.items() if value is not None}

    def read(self, data: Any) -> dict[str, Any]:
        """Validate without keeping anything, so that one instance can serve every request."""
        try:
            values: dict[str, Any] = self.run_validation(data)
        except serializers.ValidationError as error:
            faults = [{"field": field, "message": text} for field, text in _flatten(error.detail)]
            detail = " ".join(f"{fault['field']}: {fault['message']}" for fault in faults)
            raise refusals.InvalidRequest(detail, errors=faults) from None
        return values


def _flatten(errors: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(errors, str):
        yield path.lstrip("."), str(errors)
        return
    for name, inner in errors.items() if isinstance(errors, dict) else enumerate(errors):
        step = f"[{name}]" if isinstance(name, int) else f".{name}"
        yield from _flatten(
            inner, path if isinstance(inner, str) or name == "non_field_errors" else path + step
        )


OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


def no_card_number(value: Any, except_under: str | None = None) -> None:
    if any(card_numbers.holds_card_number(text) for text in _texts(value, except_under)):
        raise serializers.ValidationError(card_numbers.REFUSAL)


def _texts(value: Any, except_under: str | None) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *(item for key, item in value.items() if key != except_under)]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item, except_under)
    else:
        yield str(value)


class Text(serializers.CharField):
    def __init__(self, max_length: int = 255, **kwargs: Any) -> None:
        super().__init__(max_length=max_length, trim_whitespace=False, **kwargs)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError("Must be a string.")
        if data.isspace():
            self.fail("blank")
        return data


class Id(serializers.CharField):
    def __init__(self, prefix: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prefix = prefix

    def to_internal_value(self, data: Any) -> str:
        if not is_id(data, self.prefix):
            raise serializers.ValidationError(f"Must be an id that starts with {self.prefix}_.")
        return str(data)


class Whole(serializers.IntegerField):
    refusal = "Must be a whole number."

    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int:
            raise serializers.ValidationError(self.refusal)
        return data


class Amount(Whole):
    refusal = "Must be a whole number of minor units, like 4999."

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("help_text", "In the currency's ISO 4217 minor units: 4999 is 49.99 EUR.")
        super().__init__(min_value=1, max_value=MAX_AMOUNT, **kwargs)


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise serializers.ValidationError("Must be true or false.")
        return data


class Object(serializers.DictField):
    """Any JSON object, up to a size."""

    def __init__(self, max_bytes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_bytes = max_bytes

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Must be an object.")
        if len(orjson.dumps(data)) > self.max_bytes:
            raise serializers.ValidationError(f"Must be at most {self.max_bytes:,} bytes of JSON.")
        return data
