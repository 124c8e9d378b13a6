import pytest
from django.db import connection

from payments import writers
from payments.models import Payment


def installed():
    with connection.cursor() as cursor:
        cursor.execute(writers.statement([Payment]), [None])
        cursor.execute("SELECT oid FROM pg_proc WHERE proname = 'payments_write'")
        return cursor.fetchall()


@pytest.mark.parametrize("before", [writers.ONLY_ADDED[:-1], writers.ONLY_ADDED[::-1]])
def test_an_upgrade_that_changes_the_written_models_leaves_one_function(db, monkeypatch, before):
    with monkeypatch.context() as older_release:
        older_release.setattr(writers, "ONLY_ADDED", before)
        writers.install("default")
    writers.install("default")
    assert len(installed()) == 1


def test_any_other_upgrade_keeps_the_function_that_requests_are_calling(db):
    before = installed()
    writers.install("default")
    assert installed() == before
