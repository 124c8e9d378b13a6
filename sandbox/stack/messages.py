"""What the local stack tells the person who runs it."""

import sys


class StackError(Exception):
    """Something a person can put right; the message says how."""


def say(message: str) -> None:
    """Report progress on standard error, so that standard output holds only a command's result."""
    print(message, file=sys.stderr, flush=True)
