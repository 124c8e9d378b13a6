"""The script of a small shop's month. The same end always gives the same script."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple

from payments import actions
from payments.money import Money
from sandbox.demo import RETURN_URL
from sandbox.demo.past import Past
from sandbox.shop.providers import card

DAYS = 30
ORDERS_BY_WEEKDAY = (8, 7, 7, 8, 6, 3, 3)
FIRST_ORDER = 24_001
# Taken in turn, so that chance does not drown the rhythm of so few orders.
CURRENCIES = ("EUR", "EUR", "EUR", "USD", "EUR", "EUR", "GBP", "EUR", "EUR", "EUR", "JPY")
MINOR_UNITS_PER_EURO = {"EUR": 100, "USD": 110, "GBP": 85, "JPY": 160}
EUROS_PER_UNIT = {"USD": "0.91", "GBP": "1.17", "JPY": "0.0062"}
BASKETS_IN_EUROS = (38, 125)
DECLINES = ("insufficient_funds", "declined", "expired", "wrong_cvc", "stolen")
PAYOUT_WEEKDAYS = {"stripe": (0,), "adyen": (1, 4)}
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


class Moment(NamedTuple):
    at: datetime
    play: Callable[[Past], object]


class Order(NamedTuple):
    at: datetime
    reference: str
    money: Money
    provider: str

    @property
    def other_provider(self) -> str:
        return "adyen" if self.provider == "stripe" else "stripe"


Story = Callable[[Order], Iterator[Moment]]


class Month:
    def __init__(self, end: datetime, storefront_id: int) -> None:
        self._end, self._storefront_id = end, storefront_id
        self._midnight = end.replace(hour=0, minute=0, second=0, microsecond=0)
        self._chance = Random(end.toordinal())
        # The order behind each kind of mismatch.
        self.planted: dict[str, str] = {}
        self.moments = sorted(
            (moment for moment in (*self._sales(), *self._payouts()) if moment.at < end),
            key=attrgetter("at"),
        )

    def _sales(self) -> Iterator[Moment]:
        usual: dict[Story, int] = {
            self._paid: 58,
            self._authenticated: 10,
            self._declined: 8,
            self._refunded: 8,
            self._shipped_later: 5,
            self._reply_lost: 4,
            self._failed_over: 4,
            self._called_off: 1,
        }
        # By days ago. The planted ones are old enough that a late report cannot explain them.
        rare: dict[int, Story] = {
            27: partial(self._disputed, won=True),
            22: partial(self._disputed, won=False),
            11: partial(self._disputed, won=None),
            8: partial(self._disputed, won=None),
            6: self._left_out_of_report,
            5: self._reported_short,
            4: self._taken_by_hand,
            3: self._charged_again_elsewhere,
        }
        for order in self._orders():
            story = rare.pop((self._end.date() - order.at.date()).days, None)
            yield from (story or self._chance.choices([*usual], [*usual.values()])[0])(order)

    def _orders(self) -> Iterator[Order]:
        chance, times = self._chance, []
        for day in self._days():
            count = round(ORDERS_BY_WEEKDAY[day.weekday()] * chance.uniform(0.85, 1.15))
            times += [day + HOUR * chance.triangular(6, 21, 18) for _ in range(count)]
        for number, at in enumerate(sorted(times), FIRST_ORDER):
            currency = CURRENCIES[number % len(CURRENCIES)]
            euros = chance.randint(*BASKETS_IN_EUROS)
            money = Money(euros * MINOR_UNITS_PER_EURO[currency], currency)
            provider = chance.choices(["stripe", "adyen"], [3, 2])[0]
            yield Order(at, f"web-{number}", money, provider)

    def _payouts(self) -> Iterator[Moment]:
        for provider, weekdays in PAYOUT_WEEKDAYS.items():
            yield _at_provider(self._days()[0], provider, "settle_in", "EUR", EUROS_PER_UNIT)
            for day in self._days():
                if day.weekday() in weekdays:
                    yield _at_provider(day + 4 * HOUR, provider, "pay_out")
            yield _at_provider(self._midnight - 15 * DAY, provider, "adjust_balance", "fee", 1500)

    def _days(self) -> list[datetime]:
        return [self._midnight - back * DAY for back in range(DAYS, -1, -1)]

    def _checkout(self, order: Order, *cards: dict[str, Any], **more: Any) -> Moment:
        sale = (self._storefront_id, order.reference, order.money)
        return Moment(order.at, lambda past: past.pay(*sale, *cards, return_url=RETURN_URL, **more))

    def _paid(self, order: Order) -> Iterator[Moment]:
        behaviour = self._chance.choice(["approved", "approved", "mastercard"])
        yield self._checkout(order, card(order.provider, behaviour))

    def _authenticated(self, order: Order) -> Iterator[Moment]:
        yield self._checkout(order, card(order.provider, "three_d_secure"))

    def _declined(self, order: Order) -> Iterator[Moment]:
        yield self._checkout(order, card(order.provider, self._chance.choice(DECLINES)))
        if self._chance.random() < 0.4:  # The shopper tries another card.
            yield from self._paid(order._replace(at=order.at + 3 * MINUTE))

    def _refunded(self, order: Order) -> Iterator[Moment]:
        yield from self._paid(order)
        amount = self._chance.choice([None, None, order.money.amount // 4])
        yield _request(order, self._chance.randint(1, 9) * DAY, actions.refund, amount=amount)

    def _shipped_later(self, order: Order) -> Iterator[Moment]:
        yield self._checkout(order, card(order.provider), capture="manual")
        yield _request(order, self._chance.randint(16, 48) * HOUR, actions.capture)

    def _called_off(self, order: Order) -> Iterator[Moment]:
        yield self._checkout(order, card(order.provider), capture="manual")
        yield _request(order, 2 * HOUR, actions.cancel)

    def _reply_lost(self, order: Order) -> Iterator[Moment]:
        fault = self._chance.choice(["reply_lost", "capture_reply_lost", "bad_gateway_after"])
        yield self._checkout(order, card(order.provider, "approved", fault))

    def _failed_over(self, order: Order) -> Iterator[Moment]:
        first = card(order.provider, "issuer_unavailable")
        yield self._checkout(order, first, card(order.other_provider))

    def _disputed(self, order: Order, *, won: bool | None) -> Iterator[Moment]:
        yield from self._paid(order)
        provider, reference = order.provider, order.reference
        yield _at_provider(order.at + 6 * DAY, provider, "open_dispute", reference)
        if won is not None:
            yield _at_provider(order.at + 18 * DAY, provider, "close_dispute", reference, won)

    def _left_out_of_report(self, order: Order) -> Iterator[Moment]:
        self.planted["missing_at_provider"] = order.reference
        yield from self._paid(order)
        yield _at_provider(order.at + MINUTE, order.provider, "tamper", order.reference, drop=True)

    def _reported_short(self, order: Order) -> Iterator[Moment]:
        self.planted["amount_differs"] = order.reference
        yield from self._paid(order._replace(provider="adyen"))
        amount = order.money.amount * 9 // 10
        yield _at_provider(order.at + MINUTE, "adyen", "tamper", order.reference, amount=amount)

    def _taken_by_hand(self, order: Order) -> Iterator[Moment]:
        """Declined in the shop, and then charged in the provider's dashboard."""
        self.planted["missing_locally"] = order.reference
        yield self._checkout(order, card("stripe", "insufficient_funds"))
        yield _charge_behind_our_back(order)

    def _charged_again_elsewhere(self, order: Order) -> Iterator[Moment]:
        self.planted["duplicate_charge"] = order.reference
        yield from self._paid(order._replace(provider="adyen"))
        yield _charge_behind_our_back(order)


def _request(order: Order, after: timedelta, action: Callable[..., Any], **fields: Any) -> Moment:
    return Moment(order.at + after, lambda past: past.ask(order.reference, action, **fields))


def _at_provider(at: datetime, provider: str, command: str, *args: Any, **kwargs: Any) -> Moment:
    return Moment(at, lambda past: getattr(past.simulators[provider], command)(*args, **kwargs))


def _charge_behind_our_back(order: Order) -> Moment:
    money = (order.money.amount, order.money.currency)
    return _at_provider(order.at + HOUR, "stripe", "plant_charge", *money, order=order.reference)
