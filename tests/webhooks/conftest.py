import pytest

from tests.webhooks.listener import Listener


@pytest.fixture
def listener():
    server = Listener()
    yield server
    server.close()
