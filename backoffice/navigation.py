"""The sidebar."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from backoffice import roles
from backoffice.models import Decision, Role
from backoffice.paging import capped_count, capped_text
from reconciliation.mismatches import open_mismatches

_GROUPS = {
    "": [
        ("Home", "home", "index"),
        ("Mismatches", "rule", "reconciliation_mismatch_changelist"),
        ("Approvals", "how_to_reg", "backoffice_decision_changelist"),
    ],
    "Money": [
        ("Payments", "credit_card", "payments_payment_changelist"),
        ("Refunds", "undo", "payments_operation_changelist"),
        ("Disputes", "gavel", "payments_dispute_changelist"),
    ],
    "Books": [
        ("Month end", "calendar_month", "month"),
        ("Payouts", "account_balance", "reconciliation_payout_changelist"),
        ("Reports", "description", "reconciliation_report_changelist"),
        ("Report rows", "table_rows", "reconciliation_reportrow_changelist"),
    ],
    "System": [
        ("Webhooks", "call_received", "webhooks_webhookevent_changelist"),
        ("Deliveries", "call_made", "webhooks_delivery_changelist"),
        ("Providers", "hub", "payments_providerstate_changelist"),
        ("Storefronts", "storefront", "payments_storefront_changelist"),
        ("Staff", "group", "auth_user_changelist"),
        ("Audit log", "history", "backoffice_auditentry_changelist"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    waiting = {
        "Mismatches": open_mismatches(),
        "Approvals": Decision.objects.filter(status=Decision.Status.WAITING),
    }
    hidden = [] if roles.holds(request.user, Role.ADMINISTRATOR) else ["Staff"]

    def item(title: str, icon: str, name: str) -> dict[str, Any]:
        number = capped_count(waiting[title]) if title in waiting else 0
        # The theme prints a title as markup, which is safe for our own words and a number.
        count = f' <span class="count">{capped_text(number)}</span>' if number else ""
        return {"title": title + count, "icon": icon, "link": reverse(f"admin:{name}")}

    return [
        {"title": group, "items": [item(*entry) for entry in entries if entry[0] not in hidden]}
        for group, entries in _GROUPS.items()
    ]
