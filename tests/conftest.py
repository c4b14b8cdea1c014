import os
import shutil
import uuid
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import fsspec
import pytest
from hypothesis import settings

from devtools.broker import Broker, BrokerError, missing_tools
from devtools.s3 import ACCESS_KEY, SECRET_KEY, running_s3

# No deadline: the first example may pay for compiling a kernel. `--hypothesis-profile default` explores.
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

SHARED_BROKER = pytest.StashKey[dict]()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """In a parallel run the controller, which outlives the workers, starts one broker for them all."""
    config = node.config
    if SHARED_BROKER not in config.stash:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        try:
            running = stack.enter_context(Broker(Path(stack.enter_context(TemporaryDirectory()))))
            config.stash[SHARED_BROKER] = {"address": running.address}
        except BrokerError as error:
            config.stash[SHARED_BROKER] = {"error": str(error)}
    node.workerinput["broker"] = config.stash[SHARED_BROKER]


def pytest_collection_modifyitems(items):
    """Files that wait on a broker take longest. Begun last, they would leave the other workers idle."""
    waiting = {item.path for item in items if "broker_tools" in item.fixturenames}
    items.sort(key=lambda item: item.path not in waiting)


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora, which are too large and too foul to be committed."""
    if not os.environ.get("STREAM_NB_CORPORA"):
        pytest.skip("STREAM_NB_CORPORA does not name the folder of corpora")
    return Path(os.environ["STREAM_NB_CORPORA"])


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    weed = shutil.which("weed")
    if weed is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the S3 tests need SeaweedFS's `weed` on PATH (conda-forge has it as seaweedfs)")
    with running_s3(weed, tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """A client. Neither it nor the code under test can see the developer's account or any other host."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "*",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {})
    monkeypatch.setitem(fsspec.config.conf, "s3a", {})
    client = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
    client.clear_instance_cache()
    return client


@pytest.fixture
def bucket(s3):
    url = f"s3://{uuid.uuid4().hex}"
    s3.mkdir(url)
    return url


@pytest.fixture(scope="session")
def broker_tools():
    if missing := missing_tools():
        reason = f"the real Kafka broker needs Java 25 and Maven 3.10; not found: {', '.join(missing)}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def broker(broker_tools, pytestconfig, tmp_path_factory):
    """The address of the one broker of this run. Other tests are using it: choose topic names of your own."""
    if shared := getattr(pytestconfig, "workerinput", {}).get("broker"):
        if "error" in shared:
            pytest.fail(shared["error"])
        yield SimpleNamespace(address=shared["address"])
    else:
        with Broker(tmp_path_factory.mktemp("broker")) as running:
            yield SimpleNamespace(address=running.address)


@pytest.fixture
def own_broker(broker_tools, tmp_path_factory):
    """A broker for one test, which may stop it and use any topic name."""
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
