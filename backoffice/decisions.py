"""Carries out staff actions: once, as previewed, on the record, and with a second person where
that is called for."""

import hashlib
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet

from backoffice import actions, audit, roles
from backoffice.actions.base import Action, Plan, Signature
from backoffice.models import Decision
from payments.refusals import InvalidRequest, InvalidState
from reconciliation.mismatches import AlreadyClosed

WAITING, DONE = Decision.Status.WAITING, Decision.Status.DONE
_CHANGED = "Things have changed since the preview, so nothing was done."


class Seen(NamedTuple):
    """What a preview showed about one subject."""

    sequence: int
    digest: str


class Outcome(NamedTuple):
    decision: Decision
    # None unless this very request performed it.
    action: Action[Any] | None = None


def prepare(
    kind: type[Action[Any]], subject: Model, answers: Mapping[str, str] | None
) -> Action[Any]:
    action = kind(subject, answers)
    if not action.fits():
        raise InvalidState(f"“{kind.label}” does not apply here, or no longer does.")
    action.form.fields = action.questions()
    return action


def digest(plan: Plan, answers: Mapping[str, str]) -> str:
    return hashlib.sha256(repr((plan.effects, sorted(answers.items()))).encode()).hexdigest()[:16]


def on(subject: Model) -> QuerySet[Decision]:
    label = subject._meta.label_lower
    return Decision.objects.filter(subject_type=label, subject_id=str(subject.pk))


def waiting_on(subject: Model) -> Decision | None:
    return on(subject).filter(status=WAITING).select_related("requested_by").first()


def submit(
    kind: type[Action[Any]],
    subject_id: str,
    answers: Mapping[str, str],
    *,
    seen: Seen,
    user: User,
    reason: str,
    batch: uuid.UUID,
    caution: str = "",
) -> Outcome:
    """Do it, or have it wait for approval. Raises a Refusal, having changed nothing."""
    subject = kind.find(subject_id)
    try:
        with transaction.atomic():
            kind(subject).lock()
            if earlier := on(subject).filter(sequence__gte=seen.sequence).first():
                return _repeat_of(earlier, batch)
            action, plan = _replan(kind, subject_id, answers)
            if seen != (on(subject).count(), digest(plan, answers)):
                raise InvalidState(_CHANGED)
            caution = plan.caution or (caution if plan.spends else "")
            if caution and (other := waiting_on(subject)):
                raise InvalidState(f"A request by {other.requested_by} already awaits approval.")
            decision = Decision.objects.create(
                action=kind.name,
                subject_type=subject._meta.label_lower,
                subject_id=str(subject.pk),
                subject_name=str(action.about),
                sequence=seen.sequence,
                batch=batch,
                # Only an approval needs them again, and others may hold a password.
                answers=dict(answers) if caution else {},
                effects=plan.effects,
                reason=reason,
                requested_by=user,
                status=WAITING if caution else DONE,
                caution=caution,
            )
            if caution:
                _save(decision, action)
                asked = f"{kind.label}: approval requested"
                audit.record_decision(user, asked, decision, reason, " ".join(plan.effects))
                return Outcome(decision)
            return _perform(decision, action)
    except (IntegrityError, InvalidState):
        # A subject with no payment has no lock: there, the constraint decides between two people.
        if earlier := on(subject).filter(sequence__gte=seen.sequence).first():
            return _repeat_of(earlier, batch)
        raise


def approve(decision_id: int, user: User, reason: str) -> Outcome:
    with transaction.atomic():
        decision = _take_for_review(decision_id)
        kind = actions.BY_NAME[decision.action]
        if decision.requested_by == user:
            raise InvalidRequest("You asked for this, so someone else must approve it.")
        if not roles.holds(decision.requested_by, kind.role):
            raise InvalidState(f"{decision.requested_by} may no longer ask for this. Reject it.")
        kind(kind.find(decision.subject_id)).lock()
        action, plan = _replan(kind, decision.subject_id, decision.answers)
        if plan.effects != decision.effects:
            raise InvalidState(f"{_CHANGED} Reject the request; it can be made again.")
        decision.status, decision.reviewed_by = DONE, user
        audit.record_decision(user, f"{kind.label}: approved", decision, reason, "")
        return _perform(decision, action)


def reject(decision_id: int, user: User, reason: str) -> Outcome:
    """Whoever asked may also withdraw."""
    with transaction.atomic():
        decision = _take_for_review(decision_id)
        decision.status, decision.reviewed_by = Decision.Status.REJECTED, user
        decision.result = f"Rejected: {reason}"
        decision.save()
        label = actions.BY_NAME[decision.action].label
        audit.record_decision(user, f"{label}: rejected", decision, reason, "")
    return Outcome(decision)


def _take_for_review(decision_id: int) -> Decision:
    decision = Decision.objects.select_for_update().get(pk=decision_id)
    if decision.status != WAITING:
        raise InvalidState(f"{decision.reviewed_by} has already dealt with this.")
    return decision


def _replan(
    kind: type[Action[Any]], subject_id: str, answers: Mapping[str, str]
) -> tuple[Action[Any], Plan]:
    action = prepare(kind, kind.find(subject_id), answers)
    if not action.form.is_valid():
        raise InvalidState(_CHANGED)
    return action, action.plan()


def _perform(decision: Decision, action: Action[Any]) -> Outcome:
    requester, reason = decision.requested_by, decision.reason
    approval = f", approved by {decision.reviewed_by}" if decision.reviewed_by else ""
    try:
        decision.result = action.perform(Signature(f"{requester}{approval}"[:150], reason))
    except AlreadyClosed as error:
        raise InvalidState(str(error)) from None
    _save(decision, action)
    audit.record_decision(requester, action.label, decision, reason, decision.result)
    return Outcome(decision, action)


def _save(decision: Decision, action: Action[Any]) -> None:
    if action.payment_id:  # Asked last, since the action may have made it.
        decision.payment_id = action.payment_id
    decision.save()


def _repeat_of(earlier: Decision, batch: uuid.UUID) -> Outcome:
    """A second click gets the first one's answer. Anyone else is told who was quicker."""
    if earlier.batch == batch:
        return Outcome(earlier)
    label = actions.BY_NAME[earlier.action].label
    raise InvalidState(f"{earlier.requested_by} got here first (“{label}”), so nothing was done.")
