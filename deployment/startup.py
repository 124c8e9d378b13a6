"""What a web server or worker makes sure of before it takes any work."""

import logging
import sys
import time

from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, ProgrammingError, connection

from deployment import doctor
from payments import mode, providers
from payments.providers.reports import all_reports

log = logging.getLogger(__name__)
RETRY_SECONDS = 1


def refuse_if_unfit() -> None:
    try:
        if not providers.configured():
            raise ImproperlyConfigured("No provider is set up: see docs/providers.md.")
        all_reports()  # It reads their settings.
        _check_database()
    except ImproperlyConfigured as error:
        sys.exit(f"chargeonce: {error}")


def _check_database() -> None:
    while True:
        try:
            if fault := doctor.unapplied_migrations():
                raise ImproperlyConfigured(fault)
            return mode.require_one_mode()
        except ProgrammingError as error:
            raise ImproperlyConfigured(f"The database cannot be read: {error}") from None
        except OperationalError as error:
            log.warning("Waiting for the database: %s", error)
            time.sleep(RETRY_SECONDS)
        finally:
            # The web server forks next, and a pool must not be shared with the children.
            connection.close()
            connection.close_pool()  # type: ignore[attr-defined]
