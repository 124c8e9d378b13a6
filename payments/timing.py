"""How long we wait for things. The short waits all derive from PROVIDER_TIMEOUT_SECONDS."""

from datetime import timedelta

from django.conf import settings

from payments.providers.protocol import TIMEOUTS_IN_FLIGHT

# A resend can execute, and after this long the shopper has gone.
AUTHORIZATION_RESEND_WINDOW = timedelta(minutes=30)
SHOPPER_WAIT = timedelta(minutes=30)
# A working day in which to capture, ship or give up.
HOLD_WARNING = timedelta(hours=24)
# How long we try to read a settled payment again. After that, the nightly report covers it.
REFRESH_WINDOW = timedelta(days=1)
# By then even a straggling request has landed, and a provider's search has caught up with it.
STRAGGLER_WAIT = timedelta(minutes=2)


def _timeouts(count: float) -> timedelta:
    timeout: timedelta = settings.PROVIDER_TIMEOUT
    return timeout * count


def lease() -> timedelta:
    """How long a call belongs to its process: one timeout to connect and one to be answered."""
    return _timeouts(2)


def request_deadline() -> timedelta:
    """After this, a storefront's request starts no further call and answers with what it has."""
    return _timeouts(2)


def in_flight_bound() -> timedelta:
    return _timeouts(TIMEOUTS_IN_FLIGHT)


def longest_wait_to_read() -> timedelta:
    """For a turn within the provider's rate limit."""
    return _timeouts(1)


def avoidance() -> timedelta:
    """How long a provider that does not answer is passed over before it gets another chance."""
    return _timeouts(6)


def poll_delay(calls: int, age: timedelta) -> timedelta:
    """For an outcome that someone is waiting for: brisk for the first hour, then ever slower,
    because providers ration reads."""
    brisk = _timeouts(min(2.0 ** (min(calls, 10) - 3), 4))
    return min(max(brisk, (age - timedelta(hours=1)) / 4), timedelta(hours=6))


def watch_delay(checks: int) -> timedelta:
    """For news that a webhook will almost surely bring first."""
    return min(_timeouts(2 ** min(checks + 1, 20)), timedelta(days=7))


def escalation(*, acknowledged: bool) -> timedelta:
    """When something open goes to staff. What a provider has queued is given longer."""
    after: timedelta = settings.ESCALATE_AFTER
    return after * 24 if acknowledged else after
