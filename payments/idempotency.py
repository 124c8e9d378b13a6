"""Makes a storefront's request take effect once, however often it is sent."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from django.db import IntegrityError, connection
from django.utils import timezone

from payments import health, refusals, timing
from payments.documents import to_json
from payments.ids import new_id
from payments.models import IdempotencyKey, Pause

# Every POST runs both, and building them through the ORM took a tenth of a payment's time.
_FIND = "SELECT * FROM payments_idempotencykey WHERE key = %s AND storefront_id = %s"
_DECIDE = """
    UPDATE payments_idempotencykey SET status_code = %s, answer = %s, busy_until = NULL
    WHERE id = %s AND status_code IS NULL
"""


class Answer(NamedTuple):
    status: int
    body: str
    replayed: bool = False

    @property
    def is_final(self) -> bool:
        return self.status != 202


def new_key(storefront_id: int, key: str, path: str, meaning: Any) -> IdempotencyKey:
    """`meaning` is the validated body, so spacing, key order and defaults make no difference."""
    request = orjson.dumps(["POST", path.rstrip("/"), meaning], option=orjson.OPT_SORT_KEYS)
    return IdempotencyKey(
        id=new_id("key"),
        storefront_id=storefront_id,
        key=key,
        fingerprint=hashlib.sha256(request).hexdigest(),
        busy_until=timezone.now() + timing.request_deadline(),
    )


def answer_once(
    key: IdempotencyKey,
    *,
    begin: Callable[[], Answer],
    resume: Callable[[IdempotencyKey], Answer],
) -> Answer:
    """`begin` must commit the key together with its first effect, so that of two requests racing
    under one key, the unique constraint lets only one have any. The other is resumed."""
    earlier = _find(key)
    if earlier is None:
        try:
            return _begin(key, begin)
        except (IntegrityError, refusals.Refusal):
            if (earlier := _find(key)) is None or earlier.id == key.id:
                raise
    if earlier.fingerprint != key.fingerprint:
        raise refusals.KeyReused("This Idempotency-Key was first used for a different request.")
    if earlier.status_code:
        return Answer(earlier.status_code, earlier.answer, replayed=True)
    answer = resume(earlier)
    return _store(earlier, answer) if answer.is_final else answer


def is_busy(key: IdempotencyKey) -> bool:
    return key.busy_until is not None and timezone.now() < key.busy_until


def _begin(key: IdempotencyKey, begin: Callable[[], Answer]) -> Answer:
    if Pause.EVERYTHING in health.conditions().paused:
        raise refusals.Paused("Staff have paused all new requests.")
    try:
        answer = begin()
    except refusals.Refusal as refusal:
        if not refusal.final:
            raise
        key.payment, key.operation_id, key.busy_until = None, "", None
        key.status_code, key.answer = refusal.status, to_json(refusal.document())
        key.save(force_insert=True)
        return Answer(refusal.status, key.answer)
    if answer.is_final:
        return _store(key, answer)
    IdempotencyKey.objects.filter(pk=key.pk, status_code=None).update(busy_until=None)
    return answer


def _store(key: IdempotencyKey, answer: Answer) -> Answer:
    """The first final answer to be stored is the one that everybody gets."""
    with connection.cursor() as cursor:
        if cursor.execute(_DECIDE, [answer.status, answer.body, key.pk]).rowcount:
            return answer
    stored = IdempotencyKey.objects.get(pk=key.pk)
    assert stored.status_code
    return Answer(stored.status_code, stored.answer, replayed=True)


def _find(key: IdempotencyKey) -> IdempotencyKey | None:
    return next(iter(IdempotencyKey.objects.raw(_FIND, [key.key, key.storefront_id])), None)
