"""Clients that are silent, slow or greedy, against a worker whose files and memory are capped."""

import json
import re
import resource
import select
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from pathlib import Path

import httpx
import pytest

from consumers.web import connections, uploads
from devtools.broker_topics import PATIENCE, wait_until

MIB = 1 << 20
POST = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret\r\n"
GET = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


def post(body, declared=None):
    return POST + b"Content-Length: %d\r\n\r\n" % (declared or len(body)) + body


def padded(size):
    return b'{"text": "win free cash"}'.ljust(size)


def echoed(size):
    """A request whose reply is as long."""
    return post(json.dumps({"text": "win", "id": "x" * size}).encode())


def answer(client):
    with HTTPResponse(client) as response:
        response.begin()
        return response.status, json.loads(response.read())


def is_closed(client):
    """Reads nothing, so that a stalled client stays stalled."""
    poll = select.poll()
    poll.register(client, select.POLLRDHUP)
    return bool(poll.poll(0))


class Clients(ExitStack):
    def __init__(self, url):
        super().__init__()
        self._port = httpx.URL(url).port

    def open(self, data=b""):
        client = self.enter_context(socket.create_connection(("127.0.0.1", self._port), PATIENCE))
        with suppress(ConnectionError):
            client.sendall(data)
        return client


class Capped:
    """A worker in a process of its own, under `ulimit -n 1024`."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.url = next(filter(None, (re.search(r"http://[\d.:]+", line) for line in process.stderr)))[0]

    def status(self):
        with Clients(self.url) as clients:
            return answer(clients.open(post(padded(0))))[0]

    def memory(self, name):
        return (
            int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) << 10
        )

    def reset_peak(self):
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        self._before = self.memory("VmRSS")

    def growth(self):
        return self.memory("VmHWM") - self._before


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    folder = tmp_path_factory.mktemp("capped")
    (folder / "labels").write_text('{"text": "win", "label": "spam"}\n{"text": "tea", "label": "ham"}\n' * 5)
    command = ["sh", "-c", 'ulimit -n 1024; ulimit -d 3000000; ulimit -t 300; exec "$@"', "sh"]
    command += ["env", "STREAM_NB_TOKEN=secret", "STREAM_NB_SNAPSHOT_LABELS=1", sys.executable]
    command += ["-m", "consumers.cli", "run", "--labels=labels", "--model=model", "--http=127.0.0.1:0"]
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files[0], 2048), files[1]))
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            capped = Capped(process, folder)
            wait_until(lambda: capped.status() == 200, "the worker")
            yield capped
            process.terminate()
            assert '"level": "error"' not in process.communicate(timeout=PATIENCE)[1]
            assert process.returncode == 0
        finally:
            process.kill()
            resource.setrlimit(resource.RLIMIT_NOFILE, files)


@pytest.fixture
def clients(worker):
    worker.reset_peak()
    with Clients(worker.url) as opened:
        yield opened
        assert worker.status() == 200


@pytest.mark.parametrize(
    "sent", [b"", GET, GET + b"\r\n", post(b"{", 100)], ids=["silent", "half a head", "idle", "half a body"]
)
def test_more_connections_than_files_leave_room_for_snapshots_and_for_a_client(worker, clients, sent):
    def newest_snapshot():
        return max((worker.folder / "model").glob("*.safetensors"), default=None)

    wait_until(newest_snapshot, "a snapshot")
    before = newest_snapshot()
    crowd = [clients.open(sent) for _ in range(1100)]
    assert worker.status() == 200
    assert sum(map(is_closed, crowd)) >= 1100 - 512
    label = {"text": "win", "label": "spam"}
    headers = {"Authorization": "Bearer secret"}
    httpx.post(f"{worker.url}/v1/labels", json=label, headers=headers, trust_env=False).raise_for_status()
    wait_until(lambda: newest_snapshot() != before, "the next snapshot")


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (GET + b"X: ", b"a"),
        (GET, b"X: a\r\n"),
        (b"GET /", b"a"),
        (GET + b"Transfer-Encoding: chunked\r\n\r\n0\r\nX: ", b"a"),
        (b"", GET + b"\r\n"),
    ],
    ids=["one header", "many headers", "the address", "a trailer", "pipelined requests"],
)
def test_an_endless_request_is_cut_off(worker, clients, start, repeated):
    client, piece = clients.open(start), repeated * (MIB // len(repeated))
    with pytest.raises(ConnectionError):
        list(map(client.sendall, [piece] * 100))
    assert worker.growth() < 30 * MIB


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"X: %s\r\n" % (b"a" * 60_000), 200),
        (b"X: %s\r\n" % (b"a" * 66_000), 431),
        (b"X: a\r\n" * 199, 200),
        (b"X: a\r\n" * 200, 431),
        (b"no colon\r\n", 400),
    ],
    ids=["long", "too long", "many", "too many", "malformed"],
)
def test_the_limits_on_headers(clients, headers, status):
    assert answer(clients.open(GET + headers + b"\r\n"))[0] == status


def test_a_few_pipelined_requests_are_answered(clients):
    client = clients.open(
        post(padded(200_000)) * 3 + (GET + b"\r\n") * 9 + GET + b"Connection: close\r\n\r\n"
    )
    with client.makefile("rb") as replies:
        assert replies.read().count(b"HTTP/1.1 200 OK") == 13


def test_large_bodies_take_turns_and_all_are_answered(worker, clients):
    request = post(padded(64 * MIB))
    with ThreadPoolExecutor(24) as pool:
        statuses = list(pool.map(lambda _: answer(clients.open(request))[0], range(24)))
    assert statuses == [200] * 24
    assert worker.growth() < 600 * MIB


def test_huge_uploads_that_stall_do_not_hold_up_an_ordinary_mail(clients):
    for _ in range(2):
        clients.open(post(padded(60 * MIB), 64 * MIB))
    assert answer(clients.open(post(padded(MIB))))[0] == 200


def test_replies_that_nobody_reads_do_not_pile_up(worker, clients):
    request = echoed(16 * MIB)
    for _ in range(40):
        last = clients.open(request)
    assert len(answer(last)[1]["id"]) == 16 * MIB
    assert worker.growth() < 450 * MIB


@pytest.fixture
def impatient(site, monkeypatch):
    monkeypatch.setenv("STREAM_NB_TOKEN", "secret")
    monkeypatch.setattr(connections, "STALL_SECONDS", 1)
    monkeypatch.setattr(connections, "REPLY_STALL_SECONDS", 1)
    with Clients(site.teach().start().url) as opened:
        yield opened


def test_stalled_requests_time_out(impatient):
    stalled = [impatient.open(sent) for sent in (b"", GET, post(b"{", 100), post(padded(MIB), 2 * MIB))]
    assert [answer(client) for client in stalled] == [
        (408, {"error": "the request stalled for 1 seconds"})
    ] * 4


@pytest.mark.parametrize("start", [GET + b"X: ", post(b"", MIB)], ids=["head", "body"])
def test_a_trickle_is_a_stall(impatient, start):
    def trickle():
        with suppress(ConnectionError):
            client.sendall(b"a")
        return is_closed(client)

    client = impatient.open(start)
    wait_until(trickle, "the connection's end")


def test_a_reply_that_is_not_read_times_out(impatient):
    client = impatient.open(echoed(16 * MIB))
    client.recv(1)
    # The server's close waits behind the unread data, but it answers any new byte with a reset.
    with pytest.raises(ConnectionError):
        wait_until(lambda: not client.send(b"\r\n"), "the connection's end")


def test_a_reader_may_pause_for_longer_than_a_sender(impatient, monkeypatch):
    monkeypatch.setattr(connections, "REPLY_STALL_SECONDS", PATIENCE)
    reader = impatient.open(echoed(16 * MIB))
    reader.recv(1, socket.MSG_PEEK)
    for _ in range(2):
        assert answer(impatient.open(GET))[0] == 408
    assert len(answer(reader)[1]["id"]) == 16 * MIB


def test_a_request_for_http_2_is_told_what_to_do(impatient):
    request = post(padded(0)).replace(b"Host:", b"Connection: Upgrade\r\nUpgrade: h2c\r\nHost:")
    status, reply = answer(impatient.open(request))
    assert (status, reply["error"]) == (400, "the connection cannot be upgraded: set the client to HTTP/1.1")


def test_a_slow_client_and_a_slow_answer_are_no_stall(impatient, site, monkeypatch):
    classify, client = site.service.model.verdicts, impatient.open()
    monkeypatch.setattr(site.service.model, "verdicts", lambda *a, **k: time.sleep(1.2) or classify(*a, **k))
    request = echoed(8 * MIB)
    for start in range(0, len(request), MIB // 4):
        client.sendall(request[start : start + MIB // 4])
        time.sleep(0.04)
    with HTTPResponse(client) as response:
        response.begin()
        parts = [time.sleep(0.04) or part for part in iter(lambda: response.read(MIB // 4), b"")]
    assert len(json.loads(b"".join(parts))["id"]) == 8 * MIB


@pytest.mark.parametrize("limit", ["WAIT_SECONDS", "MAX_WAITING"])
def test_an_upload_that_cannot_wait_for_memory_is_told_to_retry(site, monkeypatch, limit):
    monkeypatch.setenv("STREAM_NB_TOKEN", "secret")
    monkeypatch.setattr(uploads, "SHARED_BYTES", 0)
    monkeypatch.setattr(uploads, limit, 0)
    with Clients(site.teach().start().url) as clients:
        stalled = clients.open(post(padded(MIB), 2 * MIB))
        wait_until(lambda: answer(clients.open(post(padded(MIB))))[0] == 503, "a refusal")
        assert answer(clients.open(post(padded(1000))))[0] == 200
        stalled.close()
        wait_until(lambda: answer(clients.open(post(padded(MIB))))[0] == 200, "room")
