import pytest

from sandbox.simulators.server import serve_in_thread
from tests.sandbox.simulators.merchants import AdyenMerchant, StripeMerchant


@pytest.fixture
def at_stripe():
    with serve_in_thread("stripe", seed=1) as simulator:
        yield StripeMerchant(simulator)


@pytest.fixture
def at_adyen():
    with serve_in_thread("adyen", seed=1) as simulator:
        yield AdyenMerchant(simulator)


@pytest.fixture(params=["stripe", "adyen"])
def merchant(request):
    return request.getfixturevalue(f"at_{request.param}")


@pytest.fixture
def simulator(merchant):
    return merchant.simulator
