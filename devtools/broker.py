"""A real single-node Apache Kafka on loopback, run from its Maven artifacts: `python -m devtools.broker`."""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from devtools.servers import HOST, reserve_port, running

# The latest release, which can lose a transaction's markers (KAFKA-20734), and the latest that cannot.
LATEST, SOUND = "4.4.0", "4.2.2"
_POM = Path(__file__).with_name("broker-pom.xml")
_START_SECONDS = 120
_STARTED = b"Kafka Server started"
_PROPERTIES = """\
process.roles=broker,controller
node.id=1
listeners={listeners}
advertised.listeners={listeners}
listener.security.protocol.map={protocols}
controller.listener.names=CONTROLLER
controller.quorum.bootstrap.servers={controller}
log.dirs={data}
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
log.cleaner.backoff.ms=1000
# A killed broker may register again as soon as its old session has ended.
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
"""


class BrokerError(Exception):
    """The broker could not be fetched or started."""


def missing_tools() -> list[str]:
    """The programs that the broker needs and that are not on the PATH."""
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def fetch_jars(version: str = LATEST) -> Path:
    """Return the folder of the broker's jars in the user's cache. The first call blocks on Maven."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stream-nb")
    jars = cache / f"kafka-{version}-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]}"
    if jars.is_dir():
        return jars
    print(f"Fetching Apache Kafka {version} with Maven into {jars}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    # Renamed once whole, so that an interrupted fetch never passes for a finished one.
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        pom, fetched = shutil.copy(_POM, scratch), Path(scratch, "jars")
        goals = ["validate", "dependency:copy-dependencies"]
        options = [f"-Dkafka.version={version}", "-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
        _run(["mvn", "-B", "-q", "-f", str(pom), *goals, *options], "Maven could not fetch Apache Kafka")
        if not jars.is_dir():
            fetched.rename(jars)
    return jars


class Broker:
    """A broker whose data lives in `folder`. After `stop`, `start` brings it back with its data and port.

    `listeners` maps the names of further listeners to their security protocols, and `properties` are further
    lines of the broker's configuration.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        listeners: dict[str, str] | None = None,
        properties: str = "",
        version: str = LATEST,
    ) -> None:
        if missing := missing_tools():
            raise BrokerError(f"the broker needs Java 25 and Maven 3.10; not found: {', '.join(missing)}")
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = _reserve([port, *[0] * (len(protocols) - 1)])
        self.addresses = {name: f"{HOST}:{port}" for name, port in zip(protocols, self._ports, strict=True)}
        self.address = self.addresses["PLAINTEXT"]
        self.log = folder / "broker.log"
        self._properties = folder / "server.properties"
        fixed = _PROPERTIES.format(
            listeners=",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            protocols=",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
            controller=self.addresses["CONTROLLER"],
            data=(folder / "data").as_posix(),
        )
        self._properties.write_text(fixed + properties)
        # The quick compiler alone starts the broker seconds sooner.
        self._java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", str(fetch_jars(version) / "*")]
        self._process: subprocess.Popen[bytes] | None = None
        self._running = ExitStack()
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", "--standalone", f"--cluster-id={cluster}", "-c", str(self._properties)]
        _run([*self._java, "kafka.tools.StorageTool", *arguments], "Kafka could not format its storage")

    def start(self) -> None:
        """Block until the broker serves requests, or raise with the end of its log."""
        command = [*self._java, "-Dlog4j2.level=INFO", "kafka.Kafka", str(self._properties)]
        # Again, because an outage may have outlasted the first reservation.
        _reserve(self._ports)
        self._process = self._running.enter_context(running(command, self.log))
        deadline = time.monotonic() + _START_SECONDS
        while _STARTED not in self.log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise BrokerError(f"Kafka did not start:\n{self.log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Kill the broker, as a crash would. What it acknowledged is kept."""
        self._running.close()

    def restart(self) -> None:
        self.stop()
        self.start()

    def wait(self) -> None:
        """Block for as long as the broker runs."""
        if self._process:
            self._process.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _reserve(ports: list[int]) -> list[int]:
    try:
        return [reserve_port(port) for port in ports]
    except (OSError, OverflowError) as error:
        raise BrokerError(f"cannot listen on {HOST}: {error}") from None


def _run(command: list[str], failure: str) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise BrokerError(f"{failure}:\n{done.stdout[-2000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a throw-away Apache Kafka broker until Ctrl-C.")
    parser.add_argument("--port", type=int, default=0, help="the port on loopback (default: a free one)")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="stream-nb-kafka-") as folder,
            Broker(Path(folder), port) as broker,
        ):
            print(broker.address, flush=True)
            print(f"Kafka is running: use --bootstrap {broker.address}", file=sys.stderr)
            print("Ctrl-C stops it and deletes its topics.", file=sys.stderr)
            broker.wait()
            raise BrokerError("Kafka stopped unexpectedly")
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
