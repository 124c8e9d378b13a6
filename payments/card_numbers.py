"""Recognises clear card numbers, which must never be stored or logged."""

import re
from collections.abc import Iterator

from stdnum import luhn

# A card network's prefix and length, written solid or in the groups printed on a card. Digits that
# are part of a longer word or number (an id, a fraction) are not a card, nor is a provider's
# stand-in for an encrypted test card.
_CANDIDATE = re.compile(
    r"(?<![0-9A-Za-z])(?<!\d\.)(?<!test_)(?:"
    r"(?:[4-6]\d|35)\d{14}(?:\d{3})?|2[2-7]\d{14}|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
    r"|[2-6]\d{3}([ .-]+)(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})"
    r")(?![0-9A-Za-z])",
    re.ASCII,
)

REFUSAL = "This looks like a card number. Send the provider's token, never the card itself."


def _card_numbers(text: str) -> Iterator[str]:
    for match in _CANDIDATE.finditer(text):
        digits = re.sub(r"\D", "", match[0])
        # Sixteen digits and then a short group may be a card followed by its security code.
        if luhn.is_valid(digits) or (match[1] and luhn.is_valid(digits[:16])):
            yield match[0]


def holds_card_number(text: str) -> bool:
    return any(_card_numbers(text))


def mask_card_numbers(text: str) -> str:
    for number in list(_card_numbers(text)):
        text = text.replace(number, "[card number]")
    return text
