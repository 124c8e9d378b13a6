"""A ChargeOnce client to copy into your storefront. It needs only `requests`."""

import time
from collections.abc import Iterator
from typing import Any

import requests

Json = dict[str, Any]
# ChargeOnce answers within four provider timeouts, which is 40 seconds by default.
TIMEOUT_SECONDS = 45


class Refused(Exception):
    """The request was not carried out, and sending it again will not help."""

    def __init__(self, problem: Json) -> None:
        super().__init__(f"{problem['code']}: {problem['detail']}")
        self.problem = problem


class Undecided(Exception):
    """Not a failure: there is no final answer yet. Call again with the same key."""


class ChargeOnce:
    def __init__(self, url: str, api_key: str, *, patience_seconds: float = 60) -> None:
        self.url, self.patience_seconds = url.rstrip("/"), patience_seconds
        self.session = requests.Session()
        self.session.headers["Authorization"] = f"Bearer {api_key}"

    def pay(self, key: str, **order: Any) -> Json:
        """The order's payment. Look at its `next_action` first, then at its `status`."""
        try:
            return self._post("payments", key, order)
        except Refused as refused:
            if refused.problem["code"] != "reference_in_use":
                raise
            return self.payment(refused.problem["payment"])

    def resume(self, key: str, payment_id: str, details: Json) -> Json:
        """Go on after 3-D Secure, with what the browser brought back."""
        return self._post(f"payments/{payment_id}/continue", key, {"details": details})

    def capture(self, key: str, payment_id: str, **fields: Any) -> Json:
        return self._post(f"payments/{payment_id}/capture", key, fields)

    def cancel(self, key: str, payment_id: str) -> Json:
        return self._post(f"payments/{payment_id}/cancel", key, {})

    def refund(self, key: str, payment_id: str, **fields: Any) -> Json:
        return self._post(f"payments/{payment_id}/refunds", key, fields)

    def payment(self, payment_id: str) -> Json:
        return self._get(f"payments/{payment_id}")

    def payments(self, reference: str) -> list[Json]:
        """The order's latest payments, newest first."""
        return list(self._get("payments", reference=reference)["results"])

    def events(self, after: str | None = None) -> Iterator[Json]:
        """Every event since the one with this id, oldest first."""
        while True:
            page = self._get("events", after=after, limit=100)
            yield from page["results"]
            if not page["has_more"]:
                return
            after = page["results"][-1]["id"]

    def _post(self, path: str, key: str, body: Json) -> Json:
        """Send the same request, under the same key, until its answer is final."""
        url, headers = f"{self.url}/v1/{path}", {"Idempotency-Key": key}
        give_up_at = time.monotonic() + self.patience_seconds
        while True:
            try:
                reply = self.session.post(url, json=body, headers=headers, timeout=TIMEOUT_SECONDS)
                document: Json = reply.json()
            except requests.RequestException as error:
                cause, wait = str(error), 1
            else:
                status = reply.status_code
                if status in (201, 402) or (status == 202 and document.get("next_action")):
                    return document
                busy = status == 429 or document.get("code") == "request_in_progress"
                if 400 <= status < 500 and not busy:
                    raise Refused(document)
                cause, wait = f"HTTP {status}", int(reply.headers.get("Retry-After", 1))
            if time.monotonic() + wait > give_up_at:
                raise Undecided(cause)
            time.sleep(wait)

    def _get(self, path: str, **query: Any) -> Json:
        reply = self.session.get(f"{self.url}/v1/{path}", params=query, timeout=TIMEOUT_SECONDS)
        reply.raise_for_status()
        return dict(reply.json())
