"""Adyen's reports: payment accounting for each day, settlement details for each payout."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import requests
from django.core.exceptions import ImproperlyConfigured

from payments.providers.adyen.client import is_live
from payments.providers.adyen.reports import layouts
from payments.providers.reports.protocol import (
    BadReport,
    Download,
    FetchFailed,
    NotReady,
    Reading,
    zone_named,
)
from payments.providers.transport import Transport

# For the connection and for each read: a file may take much longer as a whole.
DOWNLOAD_TIMEOUT = timedelta(seconds=60)
# A batch can close without a report, so look this far past the last one that we have.
BATCHES_AHEAD = 3
DEFAULT_ZONE = "Europe/Amsterdam"


class AdyenReports:
    name = "adyen"
    label = "Adyen"
    ready_after = timedelta(hours=10)  # Daily reports appear between 02:00 and 10:00.
    retries_failures = True

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.account = options.get("merchant_account", "").strip()
        try:
            self.zone = zone_named(options.get("time_zone", "").strip() or DEFAULT_ZONE)
        except BadReport as error:
            raise ImproperlyConfigured(f"ADYEN_TIME_ZONE: {error}") from None
        self._key = options.get("report_api_key", "").strip()
        live = is_live(options.get("api_base", ""))
        usual_base = f"https://ca-{'live' if live else 'test'}.adyen.com"
        self._base = options.get("report_base", "").strip() or usual_base
        self.can_fetch = bool(self._key)

    def read(self, path: Path, zone: ZoneInfo | None) -> Reading:
        return layouts.read(path, zone or self.zone, zone_is_given=zone is not None)

    def fetch_day(self, day: date) -> Download:
        name = f"payments_accounting_report_{day:%Y_%m_%d}.csv"
        return Download(name, self._download(name))

    def fetch_payouts(self, known: Mapping[str, bool]) -> Iterator[Download]:
        batch = last_found = max(map(layouts.batch_number, known), default=0)
        while (batch := batch + 1) <= last_found + BATCHES_AHEAD:
            name = f"settlement_detail_report_batch_{batch}.csv"
            content = self._download(name)
            try:
                first = next(content, b"")
            except NotReady:
                continue
            last_found = batch
            yield Download(name, chain([first], content))

    def _download(self, name: str) -> Iterator[bytes]:
        key = {"X-API-Key": self._key}
        # The transport vets the address and the key, but would hold the whole file in memory.
        base = Transport(self._base, credentials=key, timeout=DOWNLOAD_TIMEOUT).base
        url = f"{base}/reports/download/MerchantAccount/{quote(self.account, safe='')}/{name}"
        try:
            with requests.get(
                url,
                headers=key,
                stream=True,
                timeout=DOWNLOAD_TIMEOUT.total_seconds(),
                allow_redirects=False,  # The key would follow.
            ) as response:
                if response.status_code == 404:
                    raise NotReady(f"Adyen has no {name} yet.")
                if response.status_code != 200:
                    raise FetchFailed(f"{base} answered HTTP {response.status_code} for {name}.")
                yield from response.iter_content(1024 * 1024)
        except requests.RequestException as error:
            raise FetchFailed(f"No {name} from {base}: {type(error).__name__}.") from error
