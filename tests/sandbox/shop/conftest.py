import pytest

from sandbox.shop.views import KEY_FILE
from sandbox.stack import Stack


@pytest.fixture(scope="session")
def serving(cluster):
    """A stack that is serving, with the key of its shop's storefront as `api_key`."""
    env = {"PROVIDER_TIMEOUT_SECONDS": "2", "WEB_CONCURRENCY": "1"}
    with Stack(cluster=cluster, env=env) as stack:
        stack.api_key = stack.manage("create_storefront", "Shop").stdout.splitlines()[-1]
        (stack.state_dir / KEY_FILE).write_text(stack.api_key)
        stack.serve()
        yield stack
