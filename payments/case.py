"""A payment together with every row that belongs to it: the unit that is read, decided on and
written as one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import models

from payments import providers
from payments.ids import new_id
from payments.models import Attempt, Concern, Dispute, Note, Operation, Payment
from payments.money import Money
from payments.providers.facts import OperationKind
from payments.providers.protocol import Provider, Subject


@dataclass(eq=False)
class Case:
    payment: Payment
    # Each oldest first.
    attempts: list[Attempt] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    disputes: list[Dispute] = field(default_factory=list)

    # Waiting for the next commit: rows that are only ever added, and the states passed through.
    additions: list[models.Model] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    # Event types that `standing.update` will announce, each with what it is about.
    news: list[tuple[str, Operation | Dispute | None]] = field(default_factory=list)
    # Each row as the database has it, by id.
    stored: dict[str, dict[str, Any]] = field(default_factory=dict)

    def rows(self) -> Iterator[Payment | Attempt | Operation | Dispute]:
        yield self.payment
        yield from self.attempts
        yield from self.operations
        yield from self.disputes

    @property
    def lead(self) -> Attempt:
        """The attempt that speaks for the payment: the winner, or else the latest that we made."""
        return max((a for a in self.attempts if a.position is not None), key=_position)

    @property
    def awaits_failover(self) -> bool:
        return self.payment.failover_until is not None and self.lead.may_fail_over

    def attempt_of(self, row: Attempt | Operation) -> Attempt:
        if isinstance(row, Attempt):
            return row
        return next(attempt for attempt in self.attempts if attempt.id == row.attempt_id)

    def provider_of(self, row: Attempt | Operation) -> Provider:
        return providers.named(self.attempt_of(row).provider)

    def call(self, call_id: str) -> Attempt | Operation | None:
        calls: list[Attempt | Operation] = [*self.attempts, *self.operations]
        return next((row for row in calls if row.id == call_id), None)

    def operations_on(self, attempt: Attempt, *kinds: OperationKind) -> list[Operation]:
        return [op for op in self.operations if op.attempt_id == attempt.id and op.kind in kinds]

    def open_on(self, attempt: Attempt, *kinds: OperationKind) -> Operation | None:
        return next((op for op in self.operations_on(attempt, *kinds) if op.is_open), None)

    def is_repeat(self, operation: Operation) -> bool:
        """Whether it has gone out more than once, under its own key or that of a forerunner."""
        replaces_one = any(earlier.replaced_by == operation.id for earlier in self.operations)
        return operation.send_count > 1 or replaces_one

    def in_doubt(self, attempt: Attempt) -> Operation | None:
        """A capture or cancel that someone is waiting for, and of which only a repeat has failed.

        An earlier send can go through for as long as there is a hold. So we void the hold, and
        give no answer until it is known to be released or captured.
        """
        if attempt.amount_captured or attempt.released_at:
            return None
        ends = self.operations_on(attempt, OperationKind.CAPTURE, OperationKind.CANCEL)
        last = next((op for op in reversed(ends) if op.is_awaited), None)
        if last is None or last.status != Operation.Status.FAILED or last.replaced_by:
            return None
        # A reversal shows that it ran, and staff close one only on the provider's word.
        is_certain = last.as_of or last.closed_by_staff or not self.is_repeat(last)
        return None if is_certain else last

    def is_undecided(self, row: Attempt | Operation) -> bool:
        return row.is_open or row is self.in_doubt(self.attempt_of(row))

    def in_place_of(self, operation: Operation) -> Operation:
        """The operation that now answers for this one: itself, unless it has been replaced."""
        heir = self.call(operation.replaced_by)
        return self.in_place_of(heir) if isinstance(heir, Operation) else operation

    def disputes_on(self, attempt: Attempt) -> list[Dispute]:
        return [dispute for dispute in self.disputes if dispute.attempt_id == attempt.id]

    def money(self, amount: int) -> Money:
        return Money(amount, self.payment.currency)

    def subject(
        self, row: Attempt | Operation, details: Mapping[str, Any] | None = None
    ) -> Subject:
        attempt = self.attempt_of(row)
        operation = row if isinstance(row, Operation) else None
        return Subject(
            attempt_id=attempt.id,
            payment_reference=attempt.provider_reference,
            order_reference=self.payment.reference,
            money=self.money(operation.amount if operation else self.payment.amount),
            operation_id=operation.id if operation else "",
            kind=OperationKind(operation.kind) if operation else None,
            operation_reference=operation.provider_reference if operation else "",
            first_sent_at=attempt.first_sent_at,
            last_sent_at=attempt.last_sent_at,
            resent=attempt.send_count > 1,
            has_refunds=attempt.amount_refunded + attempt.amount_reserved > 0,
            details=details,
        )

    def draft_operation(
        self, attempt: Attempt, kind: OperationKind, amount: int, origin: str
    ) -> Operation:
        return Operation(
            id=new_id("op"),
            payment_id=self.payment.id,
            attempt_id=attempt.id,
            kind=kind,
            amount=amount,
            origin=origin,
        )

    def open_operation(
        self,
        attempt: Attempt,
        kind: OperationKind,
        amount: int,
        origin: str,
        details: Mapping[str, Any] | None = None,
    ) -> Operation:
        """Add an operation with its exact request, for the driver to send."""
        operation = self.draft_operation(attempt, kind, amount, origin)
        if request := self.provider_of(attempt).prepare_operation(self.subject(operation, details)):
            operation.fix_request(request)
        self.operations.append(operation)
        return operation

    def note(self, source: str, text: str, actor: str = "") -> None:
        self.additions.append(
            Note(payment_id=self.payment.id, source=source, text=text, actor=actor)
        )

    def tell_staff(
        self,
        kind: str,
        row: Attempt | Operation,
        summary: str,
        *,
        about: str = "",
        at_stake: Money | None = None,
        evidence: dict[str, Any] | None = None,
    ) -> None:
        """Once for each kind, row and `about`."""
        attempt = self.attempt_of(row)
        at_stake = at_stake or self.subject(row).money
        concern = Concern(
            identity=f"{kind}:{row.id}:{about}",
            kind=kind,
            provider=attempt.provider,
            payment_id=self.payment.id,
            attempt_id=attempt.id,
            operation_id=None if row is attempt else row.id,
            amount=at_stake.amount,
            currency=at_stake.currency,
            summary=summary,
            evidence=evidence or {},
        )
        self.additions.append(concern)


def _position(attempt: Attempt) -> int:
    return attempt.position or 0
