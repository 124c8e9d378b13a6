import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from deployment import startup


@pytest.fixture
def migrations(transactional_db):
    recorder = MigrationRecorder(connection)
    yield recorder
    recorder.migration_qs.filter(app="webhooks").exclude(name="0001_initial").delete()
    recorder.migration_qs.get_or_create(app="webhooks", name="0001_initial")


def test_a_database_behind_the_code_is_refused(migrations):
    migrations.record_unapplied("webhooks", "0001_initial")
    with pytest.raises(SystemExit, match="Run `chargeonce migrate`"):
        startup.refuse_if_unfit()


def test_a_database_ahead_of_the_code_is_served_during_a_rolling_upgrade(migrations):
    migrations.record_applied("webhooks", "0002_from_the_next_release")
    assert startup.refuse_if_unfit() is None
