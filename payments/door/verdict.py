"""What the door made of a fact."""

import hashlib
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import orjson

from payments.case import Case
from payments.models import Attempt
from payments.providers.facts import Fact


class Result(IntEnum):
    """From the least to the most in need of attention."""

    STALE = 0  # We knew, or know better.
    APPLIED = 1
    EARLY = 2  # It cannot be applied yet. Whoever brought it must bring it again.
    DOUBTED = 3  # It changed nothing, and has gone to staff.


class Verdict(NamedTuple):
    result: Result
    # In plain words, for the timeline.
    text: str

    @staticmethod
    def of(verdicts: Sequence["Verdict"]) -> "Verdict":
        if not verdicts:
            return stale("No news.")
        telling = [v for v in verdicts if v.result is not Result.STALE] or verdicts[:1]
        return Verdict(max(v.result for v in verdicts), " ".join(v.text for v in telling))


def applied(text: str) -> Verdict:
    return Verdict(Result.APPLIED, text)


def stale(text: str = "Nothing new.") -> Verdict:
    return Verdict(Result.STALE, text)


def early(text: str) -> Verdict:
    return Verdict(Result.EARLY, text)


class Objection(Exception):
    """Raised before a fact has changed anything, when it must not."""

    def __init__(self, kind: str, reason: str) -> None:
        self.kind, self.reason = kind, reason

    def report(self, case: Case, attempt: Attempt, fact: Fact) -> Verdict:
        # The same objection by webhook, lookup and report is one concern.
        about = hashlib.sha256(f"{fact.payment_reference} {self.reason}".encode()).hexdigest()[:16]
        evidence = orjson.loads(orjson.dumps(fact))
        evidence.pop("action", None)  # It can hold a client secret.
        case.tell_staff(
            self.kind,
            attempt,
            self.reason,
            about=about,
            evidence={"fact": type(fact).__name__, **evidence},
        )
        return Verdict(Result.DOUBTED, f"{self.reason} Not booked; sent to staff.")
