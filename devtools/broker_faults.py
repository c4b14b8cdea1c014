"""Run real workers through seeded faults, then audit the topics: `python -m devtools.broker_faults`."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from devtools.broker import LATEST, SOUND, Broker
from devtools.broker_group import GroupView, GroupWatch
from devtools.broker_topics import PATIENCE, Topics, wait_until
from devtools.broker_traffic import BrokenPromise, Traffic
from stream_nb.snapshots import SnapshotFolder

KINDS = ("kill", "kill_in_snapshot", "freeze", "join", "leave", "crash_for_good", "restart_broker")
# The traffic that each fault strikes into lasts this long.
_WAVE_SECONDS = 2.0
_NAMED = ("w0", "w1")


class Drill:
    """Two named workers that always come back, and unnamed ones that come and go. Each has its own folder."""

    def __init__(self, broker: Broker, folder: Path, client: str, seed: int, patience: int = 10) -> None:
        """`patience` is the seconds of the workers' session and transaction time-outs."""
        self._broker, self._folder = broker, folder
        self._random = random.Random(seed)
        self._group = f"drill-{client}-{seed}"
        self._traffic = Traffic(Topics(broker.address), self._group, seed)
        self._watch = GroupWatch(broker.address, self._group)
        self._workers: dict[str, subprocess.Popen[bytes]] = {}
        self._guests = 0
        self._environment = os.environ | {
            "STREAM_NB_CLIENT": client,
            "STREAM_NB_SNAPSHOT_SECONDS": "0.3",
            "STREAM_NB_CONNECT_SECONDS": "30",
            "STREAM_NB_COMMIT_SECONDS": str(patience),
            "STREAM_NB_KAFKA__SESSION_TIMEOUT_MS": str(patience * 1000),
        }

    def run(self, messages: int, faults: int, outage_seconds: float = 0) -> dict[str, Any]:
        """Raise unless the promise held. The broker's first restart comes after `outage_seconds`."""
        kinds = list(islice(cycle(KINDS), faults))
        self._random.shuffle(kinds)
        self._outage = outage_seconds
        wave, slowest = messages // (faults + 1), dict.fromkeys(kinds, 0.0)
        self._traffic.send(messages - faults * wave, 0)
        for name in _NAMED:
            self._start(name)
        self._settle()
        with ThreadPoolExecutor(1) as self._sender:
            for kind in kinds:
                if kind in ("leave", "crash_for_good") and len(self._workers) == len(_NAMED):
                    self.join()
                    self._settle()
                sending = self._sender.submit(self._traffic.send, wave, _WAVE_SECONDS)
                time.sleep(self._random.uniform(0.1, 0.7) * _WAVE_SECONDS)
                getattr(self, kind)()
                struck = time.monotonic()
                sending.result()
                self._settle()
                slowest[kind] = max(slowest[kind], seconds := round(time.monotonic() - struck, 1))
                print(f"{kind}: all input answered {seconds} s later", file=sys.stderr)
        for name in list(self._workers):
            wait_until(lambda name=name: self._learned(name) == self._traffic.labelled, f"{name} to learn")
            self._stop(name)
        folders = [path for path in self._folder.iterdir() if path.is_dir() and self._learned(path.name)]
        written = sum(log.read_text().count("wrote it again") for log in self._folder.glob("*.log"))
        counts = {"faults": faults, "lost_markers_written": written}
        return self._traffic.audit(folders) | counts | {"slowest_recovery_seconds": slowest}

    def kill(self, name: str | None = None) -> None:
        name = name or self._random.choice(_NAMED)
        self._end(name, signal.SIGKILL)
        self._start(name)

    def kill_in_snapshot(self) -> None:
        name = self._random.choice(_NAMED)
        worker, folder, pattern = self._workers[name], self._folder / name, ".*unfinished*"
        earlier = set(folder.glob(pattern))

        def caught() -> bool:
            self._sender.submit(self._traffic.send_label)
            deadline = time.monotonic() + 0.3
            while time.monotonic() < deadline:
                if set(folder.glob(pattern)) - earlier:
                    worker.send_signal(signal.SIGSTOP)
                    os.waitpid(worker.pid, os.WUNTRACED)
                    if set(folder.glob(pattern)) - earlier:
                        return True
                    worker.send_signal(signal.SIGCONT)
            return False

        wait_until(caught, "a snapshot in progress")
        self.kill(name)

    def freeze(self) -> None:
        worker = self._workers[self._random.choice(sorted(self._workers))]
        worker.send_signal(signal.SIGSTOP)
        # The others have taken its partitions by the time that it wakes.
        others = len(self._workers) - 1
        wait_until(lambda: time.sleep(0.2) or self._watch.look().members == others, "the session to end")
        time.sleep(self._random.uniform(0, 1))
        worker.send_signal(signal.SIGCONT)

    def join(self) -> None:
        self._guests += 1
        self._start(f"guest{self._guests}")

    def leave(self) -> None:
        self._stop(min(self._workers))

    def crash_for_good(self) -> None:
        self._end(min(self._workers), signal.SIGKILL)

    def restart_broker(self) -> None:
        self._watch.close()
        self._broker.stop()
        time.sleep(self._outage)
        self._outage = 0
        self._broker.start()

    def close(self) -> None:
        for name in list(self._workers):
            self._end(name, signal.SIGKILL)
        self._watch.close()

    def _start(self, name: str) -> None:
        traffic = self._traffic
        options = {"bootstrap": self._broker.address, "group": self._group, "model": self._folder / name}
        options |= {"labels": traffic.labels, "input": traffic.input, "output": traffic.output}
        options |= {"worker": name} if name in _NAMED else {}
        command = [sys.executable, "-m", "consumers.cli", "run", *(f"--{k}={v}" for k, v in options.items())]
        with (self._folder / f"{name}.log").open("ab") as log:
            self._workers[name] = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)

    def _end(self, name: str, how: signal.Signals) -> int:
        self._workers[name].send_signal(how)
        status = self._workers[name].wait(PATIENCE)
        del self._workers[name]
        return status

    def _stop(self, name: str) -> None:
        if self._end(name, signal.SIGTERM):
            raise self._failure("a worker did not stop cleanly", name)

    def _failure(self, what: str, *names: str) -> BrokenPromise:
        logs = [f"{name}: {(self._folder / f'{name}.log').read_text()[-3000:]}" for name in names]
        return BrokenPromise("\n".join([what, *logs]))

    def _settle(self) -> None:
        """Wait until every worker is in the group and all input so far is committed."""
        wanted = GroupView(len(self._workers), self._traffic.messages)

        def settled() -> bool:
            for name, worker in self._workers.items():
                if worker.poll() is not None:
                    raise self._failure("a worker ended", name)
            time.sleep(0.2)
            return self._watch.look() == wanted

        try:
            wait_until(settled, "the workers", 2 * PATIENCE)
        except TimeoutError:
            raise self._failure(f"stuck at {self._watch.look()}, not {wanted}", *self._workers) from None

    def _learned(self, name: str) -> int:
        entries = SnapshotFolder(self._folder / name).entries()
        return entries[0].consumed if entries else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=["kafka-python", "confluent-kafka"], default="kafka-python")
    parser.add_argument("--kafka", default=LATEST, help=f"the broker's release, such as {SOUND}")
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=56)
    parser.add_argument("--outage", type=float, default=60, help="seconds for which the broker is gone, once")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as storage,
        tempfile.TemporaryDirectory() as models,
        Broker(Path(storage), version=given.kafka) as broker,
        closing(Drill(broker, Path(models), given.client, given.seed)) as drill,
    ):
        print(json.dumps(drill.run(given.messages, given.faults, given.outage), indent=2))


if __name__ == "__main__":
    main()
