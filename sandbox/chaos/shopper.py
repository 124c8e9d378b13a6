"""Plays one order to its end, as impatiently as the API's contract allows."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, urlsplit

from sandbox.chaos.orders import Order
from sandbox.chaos.record import Document, Exchange
from sandbox.chaos.storefront import Storefront

# Between repeats of a request. An event for the order ends the wait early.
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60
# 3-D Secure ends by itself only after half an hour, so a shop cancels one that does not finish.
CHALLENGE_PATIENCE_SECONDS = 10
# A refused capture or cancel leaves the hold, and the shop cancels it.
CANCELS = 5


class Shopper:
    def __init__(self, storefront: Storefront, order: Order) -> None:
        self._storefront, self._order = storefront, order
        self._keys = (f"{order.reference}/{number}" for number in itertools.count(1))
        self._done: set[tuple[str, str]] = set()

    async def shop(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            for delay in (0, *self._order.reloads_after):
                self._tasks.create_task(self._check_out(delay))

    async def _check_out(self, delay: float) -> None:
        await asyncio.sleep(delay)
        order = self._order
        answer = await self._ask("/v1/payments", order.request, self._while_open)
        if answer.status == 402 and order.second_try and self._is_first("second try"):
            answer = await self._ask("/v1/payments", order.second_try)
        if answer.status == 201 and self._is_first("fulfilment", answer.document["id"]):
            await self._fulfil(answer.document)
        if order.double_clicks:  # By now a refund may have changed the payment, but not the answer.
            await self._until_final("/v1/payments", answer.key, answer.request)

    def _while_open(self, payment: Document) -> None:
        if payment["next_action"] and self._is_first("challenge", payment["id"]):
            self._tasks.create_task(self._authenticate(payment))
        elif self._order.is_impatient and self._is_first("giving up"):
            self._tasks.create_task(self._do("cancel", payment))

    async def _authenticate(self, payment: Document) -> None:
        if self._order.challenge != "walk_away" and (details := await self._visit_bank(payment)):
            coming_back = self._tasks.create_task(self._do("continue", payment, details=details))
            finished, _ = await asyncio.wait([coming_back], timeout=CHALLENGE_PATIENCE_SECONDS)
            if finished:
                return
        await self._do("cancel", payment)

    async def _visit_bank(self, payment: Document) -> dict[str, str]:
        """The simulator's own page. It gives nothing back once the payment has stopped waiting."""
        url, form = payment["next_action"]["url"], {"outcome": self._order.challenge}
        async with self._storefront.session.post(url, data=form, allow_redirects=False) as page:
            return dict(parse_qsl(urlsplit(page.headers.get("Location", "")).query))

    async def _fulfil(self, payment: Document) -> None:
        if payment["status"] == "authorized":
            payment = await self._end_hold(payment)
        if payment["status"] != "captured":
            return
        refunds = [
            {"amount": payment["amount_captured"] * percent // 100}
            | ({"reference": name} if name else {})
            for percent, name in self._order.refunds
        ]
        await asyncio.gather(*(self._do("refunds", payment, **refund) for refund in refunds))

    async def _end_hold(self, payment: Document) -> Document:
        steps = {
            "capture": lambda: self._do("capture", payment),
            "capture_part": lambda: self._do("capture", payment, amount=payment["amount"] // 2),
            "cancel": lambda: self._do("cancel", payment),
        }
        for names in (self._order.fulfilment, *[("cancel",)] * CANCELS):
            for answer in await asyncio.gather(*(steps[name]() for name in names)):
                if answer.status == 201:
                    return answer.document
        return payment

    async def _do(self, action: str, payment: Document, /, **request: object) -> Exchange:
        return await self._ask(f"/v1/payments/{payment['id']}/{action}", request)

    async def _ask(
        self, path: str, request: Document, while_open: Callable[[Document], None] | None = None
    ) -> Exchange:
        key, clicks = next(self._keys), 2 if self._order.double_clicks else 1
        asking: list[Awaitable[Exchange]] = [
            self._until_final(path, key, request, while_open) for _ in range(clicks)
        ]
        return (await asyncio.gather(*asking))[0]

    async def _until_final(
        self,
        path: str,
        key: str,
        request: Document,
        while_open: Callable[[Document], None] | None = None,
    ) -> Exchange:
        reference, wait = self._order.reference, FIRST_WAIT_SECONDS
        while not (answer := await self._storefront.post(reference, path, key, request)).is_final:
            if answer.status == 202 and while_open:
                while_open(answer.document)
            await self._storefront.wait_for_news(reference, wait)
            wait = min(wait * 2, LONGEST_WAIT_SECONDS)
        return answer

    def _is_first(self, step: str, payment_id: str = "") -> bool:
        """Several tabs may follow one order, but each of these steps is taken once."""
        is_first = (step, payment_id) not in self._done
        self._done.add((step, payment_id))
        return is_first
