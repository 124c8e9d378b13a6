from celery import shared_task

from payments.lanes import one_at_a_time
from payments.providers.reports import all_reports, reports_of
from reconciliation import mismatches, nightly, uploads
from reconciliation.reconciling import reconcile


@shared_task
@one_at_a_time
def queue_concerns() -> None:
    mismatches.take_in_concerns()


@shared_task
@one_at_a_time
def import_upload() -> None:
    if report := uploads.import_next():
        reconcile(reports_of(report.provider))


@shared_task
def run_nightly() -> None:
    for reports in all_reports():
        nightly.run_if_due(reports)
