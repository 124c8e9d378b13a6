"""Ties facts to our own rows.

Readers fill `attempt_id` and `operation_id` with whatever the provider echoed. Every fact then
passes through one of these two functions before it leaves an adapter.
"""

from collections.abc import Iterable
from dataclasses import replace

from payments.ids import is_id
from payments.providers.facts import Fact
from payments.providers.protocol import Subject


def from_reply(facts: Iterable[Fact], subject: Subject, objection: str = "") -> list[Fact]:
    """A reply is about what we asked about, and is suspect if it says otherwise."""
    return [
        replace(
            fact,
            attempt_id=subject.attempt_id,
            operation_id=(
                fact.operation_id
                if fact.operation_id == subject.operation_id
                else _ours(fact.operation_id, "op")
            ),
            payment_reference=fact.payment_reference or subject.payment_reference,
            objection=objection or _stranger(fact, subject) or fact.objection,
        )
        for fact in facts
    ]


def from_webhook(facts: Iterable[Fact], objection: str) -> list[Fact]:
    """A webhook may be about anything in the account, so only our kind of id counts."""
    checked = (
        replace(
            fact,
            attempt_id=_ours(fact.attempt_id, "att"),
            operation_id=_ours(fact.operation_id, "op"),
            objection=objection or fact.objection,
        )
        for fact in facts
    )
    return [f for f in checked if f.attempt_id or f.operation_id or f.payment_reference]


def other_operation(echoed: str, subject: Subject) -> str:
    """The objection to an operation's reply that names some other operation."""
    if echoed in ("", subject.operation_id):
        return ""
    return f"The reply is about {echoed}, not {subject.operation_id}."


def wrong_mode(said_live: bool, livemode: bool) -> str:
    if said_live == livemode:
        return ""
    return "It is from live mode." if said_live else "It is from test mode."


def _ours(echoed: str, prefix: str) -> str:
    return echoed if is_id(echoed, prefix) else ""


def _stranger(fact: Fact, subject: Subject) -> str:
    if fact.payment_reference and fact.payment_reference == subject.payment_reference:
        return ""  # A payment that a resend made twice has a row of its own, but echoes the first.
    if fact.attempt_id not in ("", subject.attempt_id):
        return f"The reply is about {fact.attempt_id}, not {subject.attempt_id}."
    # An authorization that is sent again can make a second payment. An operation cannot.
    addressed = subject.payment_reference if subject.kind else ""
    if addressed and fact.payment_reference not in ("", addressed):
        return f"The reply is about {fact.payment_reference}, not {addressed}."
    return ""
