import threading
from queue import SimpleQueue

import pytest

from payments import tracing
from payments.lanes import Lane
from reconciliation import tasks, uploads


def test_a_step_does_not_log_the_payment_of_the_step_before():
    waiting, seen = list("abcdef"), SimpleQueue()

    def work(payment_id):
        seen.put(tracing.payment_id.get())
        tracing.payment_id.set(payment_id)

    Lane("test", width=1, claim=lambda _: [waiting.pop()] if waiting else [], work=work).wake()
    assert [seen.get(timeout=10) for _ in range(6)] == [None] * 6


def test_a_long_import_takes_one_thread_and_a_failed_one_does_not_block_the_next(monkeypatch):
    begun = []

    def import_next():
        begun.append(threading.current_thread().name)
        if len(begun) == 1:
            meanwhile = threading.Thread(target=tasks.import_upload, name="meanwhile")
            meanwhile.start()
            meanwhile.join()
            raise OSError

    monkeypatch.setattr(uploads, "import_next", import_next)
    with pytest.raises(OSError, match=r"^$"):
        tasks.import_upload()
    tasks.import_upload()
    assert begun == [threading.current_thread().name] * 2
