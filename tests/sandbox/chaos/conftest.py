import pytest

from tests.sandbox.chaos.witness import Witness


@pytest.fixture
def witness(workers, monkeypatch):
    return Witness(workers, monkeypatch)
