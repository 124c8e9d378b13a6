"""Django's PostgreSQL backend, with a health check that costs no round trip.

A payment takes a connection from the pool three times, and CONN_HEALTH_CHECKS would send a query
each time. But an idle connection has nothing to read unless the server has hung up on it.
"""

from typing import Any

from django.db.backends.postgresql import base
from urllib3.util import wait_for_read


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        while self.pool and wait_for_read(connection, timeout=0):
            connection.close()
            self.pool.putconn(connection)  # Which opens another in its place.
            connection = super().get_new_connection(conn_params)
        return connection
