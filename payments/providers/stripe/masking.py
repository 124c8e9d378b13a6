"""Removes what would let a reader of our evidence act on a payment. JSON stays valid."""

import re

from payments.providers.transport import MASK

# By name, as a field or in the query of a 3-D Secure URL, and then by shape wherever it stands.
_NAMED = re.compile(r'(client_secret(?:"\s*:\s*"|=|%3[Dd]))[^"&\s\\]+')
_SHAPED = re.compile(r"(pi_\w{1,80}?_secret_)[\w-]+", re.ASCII)
# Stripe quotes part of a key that it rejects.
_KEY = re.compile(r"(k_(?<=\b[sr]k_)(?:live|test)_)[\w*]+", re.ASCII)


def mask(text: str) -> str:
    if "_" not in text:
        return text
    for pattern in (_NAMED, _SHAPED, _KEY):
        text = pattern.sub(rf"\1{MASK}", text)
    return text
