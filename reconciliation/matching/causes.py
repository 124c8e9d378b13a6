"""The likeliest explanation of each mismatch, for whoever has to look into it."""

from payments.money import Money

CAPTURED_TWICE = "The provider took the money twice on one payment, or lists one capture twice."
RAN_TWICE = "The provider made a second payment out of one request, having lost track of its key."
LOST_ANSWER = "The provider's answer and its webhook were both lost."
NOT_DONE = "The provider carried it out although we were told otherwise, or were never told."
NOT_REPORTED = (
    "The provider confirmed it but never booked it, or booked it on another merchant account."
)
UNKNOWN_ID = (
    "It carries an id of ours that this provider was never sent from this database: a backup was "
    "restored, or another installation uses the account."
)
ORDER_ONLY = (
    "It names one of our orders but was not made by us: someone charged it in the provider's "
    "dashboard, or another system did."
)
OTHER_ACCOUNT = "It names a payment or order of ours, but is on another merchant account."
UNRECORDED = {
    "capture": "Someone captured it in the provider's dashboard, and the webhook was lost.",
    "refund": "Someone refunded it in the provider's dashboard, and the webhook was lost.",
    "chargeback": "The dispute's webhooks were lost, or are not switched on.",
}
INCOMPLETE = "The file was cut off or filtered, or is of another account or mode."


def of_difference(ours: Money, theirs: Money) -> str:
    if ours.currency != theirs.currency:
        return "It was made in another currency than we asked for."
    smaller, larger = sorted((ours.amount, theirs.amount))
    if larger in (smaller * 10, smaller * 100, smaller * 1000):
        return "The decimal point is in another place: one side has the currency's units wrong."
    if theirs.amount < ours.amount:
        return "Only part of it went through, or it was changed in the provider's dashboard."
    return "It was raised at the provider, as by a tip or surcharge."
