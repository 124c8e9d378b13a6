"""Decides whether the promises were kept. The providers' books are the truth about money.

It shares no code with the service, so that it cannot share its mistakes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from sandbox.chaos.record import Dossier, Record
from sandbox.chaos.rules import answers, endings, money


class Offence(StrEnum):
    DOUBLE_CHARGE = auto()
    DOUBLE_REFUND = auto()
    LOST = auto()
    HOLD_LEFT_OPEN = auto()
    ANSWER_CHANGED = auto()
    BAD_ANSWER = auto()
    UNTOLD = auto()
    STUCK = auto()
    STAFF_NOT_TOLD = auto()
    MISMATCH = auto()
    FORGERY_ACCEPTED = auto()


@dataclass(frozen=True)
class Violation:
    offence: Offence
    text: str
    dossier: Dossier

    def __str__(self) -> str:
        heading = f"{self.offence} in {self.dossier.order or 'no order'}: {self.text}"
        return "\n    ".join([heading, *self.dossier.history()])


@dataclass(frozen=True)
class Verdict:
    violations: list[Violation]
    # Orders that need a person or that did not end, and mismatches that belong to no order.
    unresolved: list[Dossier]
    # By the providers' books. A service that moved no money would break no promise.
    paid: int
    refunds_paid: int

    def orders_with(self, offence: Offence) -> int:
        return len({found.dossier for found in self.violations if found.offence is offence})


def judge(record: Record) -> Verdict:
    dossiers = record.dossiers()
    violations = [
        Violation(offence, text, dossier)
        for dossier in dossiers
        for offence, rule in RULES
        for text in rule(dossier)
    ]
    refunds = (refund for entry in record.books for refund in entry["refunds"])
    return Verdict(
        violations=[*violations, *_of_the_whole_run(record)],
        unresolved=[d for d in dossiers if d.staff_queue or any(endings.still_open(d))],
        paid=sum(entry["captured"] > 0 for entry in record.books),
        refunds_paid=sum(refund["status"] == "succeeded" for refund in refunds),
    )


def _of_the_whole_run(record: Record) -> Iterator[Violation]:
    if record.forgeries_accepted:
        text = f"{record.forgeries_accepted} forged webhooks were accepted"
        yield Violation(Offence.FORGERY_ACCEPTED, text, Dossier(""))
    for what, count in record.backlog.items():
        if count:
            yield Violation(Offence.STUCK, f"{count} {what} are left", Dossier(""))


RULES: list[tuple[Offence, Callable[[Dossier], Iterator[str]]]] = [
    (Offence.DOUBLE_CHARGE, money.charged_once),
    (Offence.DOUBLE_REFUND, money.refunded_once),
    (Offence.DOUBLE_REFUND, money.refunds_within_capture),
    (Offence.LOST, answers.told_the_truth),
    (Offence.LOST, answers.refused_captures_took_nothing),
    (Offence.LOST, money.moved_as_asked),
    (Offence.LOST, money.books_agree),
    (Offence.HOLD_LEFT_OPEN, money.holds_released),
    (Offence.ANSWER_CHANGED, answers.answers_stand),
    (Offence.BAD_ANSWER, answers.answers_make_sense),
    (Offence.BAD_ANSWER, answers.clashes_are_real),
    (Offence.UNTOLD, answers.outcomes_announced),
    (Offence.STUCK, endings.ended_if_knowable),
    (Offence.STAFF_NOT_TOLD, endings.unknowable_is_with_staff),
    (Offence.MISMATCH, endings.reconciled),
]
