"""Facts about disputes."""

from django.utils import timezone

from payments.case import Case
from payments.door.operations import flag_double_repayment
from payments.door.verdict import Verdict, applied, stale
from payments.ids import new_id
from payments.models import Attempt, Concern, Dispute
from payments.money import Money
from payments.providers.facts import Disputed, DisputeStatus

# Of two pieces of news from the same second, the one further along is the later.
_PROGRESS = {status.value: rank for rank, status in enumerate(DisputeStatus)}


def disputed(case: Case, attempt: Attempt, fact: Disputed) -> Verdict:
    now = timezone.now()
    at = fact.at or now
    known = (d for d in case.disputes_on(attempt) if d.provider_reference == fact.reference)
    dispute = next(known, None)
    if is_new := dispute is None:
        dispute = Dispute(
            id=new_id("dis"),
            payment_id=case.payment.id,
            attempt_id=attempt.id,
            provider_reference=fact.reference,
        )
        case.disputes.append(dispute)
    assert dispute
    # Only some of a dispute's events carry these.
    dispute.reason = dispute.reason or fact.reason
    dispute.respond_by = dispute.respond_by or fact.respond_by
    if fact.funds_withdrawn:
        dispute.withdrawn_at = dispute.withdrawn_at or now
    if not is_new and (at, _PROGRESS[fact.status]) <= (dispute.as_of, _PROGRESS[dispute.status]):
        return stale("Older news of a dispute.")

    before = (dispute.status, dispute.amount, dispute.respond_by)
    dispute.as_of, dispute.status = at, fact.status
    dispute.amount, dispute.currency = fact.money.amount, fact.money.currency
    dispute.respond_by = fact.respond_by or dispute.respond_by
    if before == (dispute.status, dispute.amount, dispute.respond_by):
        return stale("The dispute stands as it did.")
    _tell(case, attempt, dispute, is_new=is_new)
    return applied(f"Dispute over {fact.money}: {dispute.get_status_display().lower()}.")


def _tell(case: Case, attempt: Attempt, dispute: Dispute, *, is_new: bool) -> None:
    if not attempt.is_closed:
        still_open = "opened" if is_new else "updated"
        case.news.append((f"dispute.{still_open if dispute.is_open else 'closed'}", dispute))
    flag_double_repayment(case, attempt)
    if dispute.currency != case.payment.currency:
        money = Money(dispute.amount, dispute.currency)
        summary = f"A dispute over {money} is not in the currency of the payment."
        kind = Concern.Kind.AMOUNT_DIFFERS
        case.tell_staff(kind, attempt, summary, about=dispute.id, at_stake=money)
