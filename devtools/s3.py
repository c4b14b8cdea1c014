"""A real S3 server for tests: SeaweedFS on loopback."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools.servers import HOST, reserve_port, running

ACCESS_KEY, SECRET_KEY = "dummy-key", "dummy-secret"
_START_SECONDS = 120


@contextmanager
def running_s3(weed: str, folder: Path) -> Iterator[str]:
    """Start the program `weed` with its data in `folder`, and yield its endpoint."""
    user = {"name": "test", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}
    identities = {"identities": [user | {"actions": ["Admin", "Read", "List", "Write"]}]}
    (folder / "s3.json").write_text(json.dumps(identities))
    services = ("master", "volume", "filer", "s3")
    ports = {f"{name}.port{kind}": reserve_port() for name in services for kind in ("", ".grpc")}
    options = {
        "dir": ".",
        "ip": HOST,
        "ip.bind": HOST,
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 200,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
        **ports,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    log = folder / "weed.log"
    # A bucket gets seven volumes by default, and a new server waits twelve seconds before it makes a second.
    environment = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with running(command, log, cwd=folder, env=environment) as server:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(ports["s3.port"]):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start: see {log}")
            time.sleep(0.1)
        yield f"http://{HOST}:{ports['s3.port']}"


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
