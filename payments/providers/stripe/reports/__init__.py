"""Stripe's reports: balance transactions from its API, and the files that its Dashboard makes."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import orjson

from payments.providers.reports.protocol import Download, FetchFailed, Reading
from payments.providers.stripe.declines import describe
from payments.providers.stripe.masking import mask
from payments.providers.stripe.outgoing import VERSION_HEADER
from payments.providers.stripe.reports import exports, transactions
from payments.providers.transport import Transport

# Nobody is waiting, and a page of expanded objects is slow to make.
PAGE_TIMEOUT = timedelta(seconds=60)
PAGE_SIZE = 100


class StripeReports:
    name = "stripe"
    label = "Stripe"
    account = ""
    zone = ZoneInfo("UTC")
    # The list has no lag to speak of. The hour is for captures that were under way at midnight.
    ready_after = timedelta(hours=1)
    retries_failures = False

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self.can_fetch = bool(options)

    def read(self, path: Path, zone: ZoneInfo | None) -> Reading:
        if transactions.is_list(path):
            return transactions.read(path)
        return exports.read(path, zone)

    def fetch_day(self, day: date) -> Download:
        start = int(datetime.combine(day, time(), UTC).timestamp())
        window = {"created[gte]": start, "created[lt]": start + 86_400}
        return Download(f"balance_transactions_{day}.jsonl", self._list(window))

    def fetch_payouts(self, known: Mapping[str, bool]) -> Iterator[Download]:
        for payout, adds_up in known.items():
            if not adds_up:
                content = self._list({"payout": payout})
                yield Download(f"balance_transactions_{payout}.jsonl", content)

    @cached_property
    def _transport(self) -> Transport:
        return Transport(
            self._options["api_base"],
            credentials={"Authorization": f"Bearer {self._options['secret_key'].strip()}"},
            timeout=PAGE_TIMEOUT,
            mask=mask,
        )

    def _list(self, filters: Mapping[str, Any]) -> Iterator[bytes]:
        """A line that says what was asked for, then each transaction as Stripe sent it."""
        yield orjson.dumps({transactions.HEADING: filters}) + b"\n"
        query = {**filters, "limit": PAGE_SIZE, "expand[]": "data.source"}
        while True:
            url = f"{self._transport.base}/v1/balance_transactions?{urlencode(query)}"
            exchange = self._transport.call("GET", url, headers=VERSION_HEADER)
            if "payout" in filters and exchange.status in (400, 404):
                return  # Stripe itemizes only this account's automatic payouts.
            page = exchange.json
            if complaint := self._transport.complaint(exchange, describe(page.child("error"))):
                raise FetchFailed(complaint)
            items, has_more = page.children("data"), page.raw.get("has_more")
            last = items[-1].reference("id") if items else ""
            if has_more is not False and last in ("", query.get("starting_after")):
                raise FetchFailed("Stripe's list of balance transactions broke off.")
            for item in items:
                yield self._transport.masked(transactions.as_line(item)).encode()
            if not has_more:
                return
            query["starting_after"] = last
