import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from devtools.broker_topics import PATIENCE, wait_until


@contextmanager
def overview_of(*arguments):
    """Run a command, follow the link that it logs, and stop it with Ctrl-C."""
    command = [sys.executable, "-m", "consumers.cli", *arguments, "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            messages = (json.loads(line)["message"] for line in process.stderr)
            url, token = next(
                filter(None, (re.search(r"(http\S+)/#token=(\S+)", m) for m in messages))
            ).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as client:
                yield lambda: client.get("/v1/overview").json()
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_run_serves_beside_the_stream_and_snapshots_when_stopped(site):
    site.teach()
    with overview_of("run", "--labels", "labels", "--model", "model") as overview:
        wait_until(lambda: (overview()["model"] or {}).get("ready"), "the model")
    assert len(list(Path("model").glob("*.safetensors"))) == 1


def test_the_demo_flows_and_leaves_nothing_behind(site):
    def scored():
        return {label for sample in overview()["history"] for label in sample["predictions"]}

    with overview_of("demo") as overview:
        wait_until(lambda: scored() >= {"ham", "spam"}, "predictions")
        folder = Path(overview()["labels"]).parent
    assert not folder.exists()
