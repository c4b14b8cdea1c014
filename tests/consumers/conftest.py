import os

import pytest

from devtools.broker import Broker, missing_tools


@pytest.fixture(scope="session")
def broker_tools():
    if missing := missing_tools():
        reason = f"the real Kafka broker needs Java 17 or later and Maven; not found: {', '.join(missing)}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def broker(broker_tools, tmp_path_factory):
    """One real broker for the whole run. A test may stop it, but must start it again."""
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
