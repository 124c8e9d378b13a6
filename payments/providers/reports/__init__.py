"""Each provider's reports, by name. Reading a file needs no credentials, so all are listed."""

from django.conf import settings
from django.utils.module_loading import import_string

from payments.providers.reports.protocol import Reports


def reports_of(provider: str) -> Reports:
    options = settings.PROVIDERS.get(provider, {}).get("OPTIONS", {})
    reports: Reports = import_string(settings.PROVIDER_REPORTS[provider])(options)
    return reports


def all_reports() -> list[Reports]:
    return [reports_of(provider) for provider in settings.PROVIDER_REPORTS]
