"""Our own ids: a prefix that says what the thing is, then the time, then chance."""

import re
import secrets
import time

_ID = re.compile(r"([a-z]+)_[0-9a-f]{28}")


def new_id(prefix: str) -> str:
    # Time comes first so that new rows land together at the end of each index.
    return f"{prefix}_{time.time_ns() // 1_000_000:012x}{secrets.token_hex(8)}"


def is_id(text: object, prefix: str) -> bool:
    """Prefixes: pay, att (attempt), op (operation), dis (dispute), evt (event)."""
    match = _ID.fullmatch(text) if isinstance(text, str) else None
    return match is not None and match[1] == prefix
