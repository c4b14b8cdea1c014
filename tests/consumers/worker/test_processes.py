import json
import os
import pty
import random
import resource
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from stream_nb import StreamNB


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_with_a_snapshot_and_a_log_of_json(desk, number):
    process = desk.start()
    assert desk.ask(desk.spam)["label"] == "spam"
    process.send_signal(number)
    _, log = process.communicate(timeout=120)
    assert process.returncode == 0
    assert desk.counts() == {"ham": 10, "spam": 10}
    last = [json.loads(line) for line in log.splitlines()][-1]
    assert (last["labels"], last["predictions"]) == (20, 1)
    assert "cash" not in log


@pytest.mark.faults
def test_kills_at_any_moment_lose_and_repeat_nothing(desk):
    Path("fast.toml").write_text("batch_size = 7\nsnapshot_labels = 20")
    chance, total = random.Random(1), 0
    texts, labels = [desk.spam] * 10 + [desk.ham] * 10, ["spam"] * 10 + ["ham"] * 10
    for _ in range(6):
        process = desk.start("--config=fast.toml")
        desk.add("in", {"id": total, "text": "first"})
        desk.wait(lambda first=total: first in [p["id"] for p in desk.read("out")])
        numbers = range(total + 1, total := total + 400)
        new = [(f"word{chance.choice('abcdefg')} again", chance.choice(["ham", "spam"])) for _ in numbers]
        texts, labels = texts + [text for text, _ in new], labels + [label for _, label in new]
        desk.add("labels", *({"text": text, "label": label} for text, label in new))
        desk.add("in", *({"id": n, "text": "x" if n % 9 else None} for n in numbers))
        time.sleep(0.02 + chance.random() / 10)
        process.kill()
        process.wait()
    assert desk.start("--until-idle").wait(120) == 0
    refused = [json.loads(letter["value"])["id"] for letter in desk.read("out.dead-letters")]
    assert sorted([p["id"] for p in desk.read("out")] + refused) == list(range(total))
    offline = StreamNB()
    offline.partial_fit(texts, labels)
    assert desk.counts() == desk.counts(offline)
    assert StreamNB.load("model").predict_proba(texts) == pytest.approx(offline.predict_proba(texts))


def test_a_pipe_is_answered_line_by_line_until_it_closes(desk):
    process = desk.start("--input-format=raw", names={"input": "-", "output": "-"}, stdin=PIPE, stdout=PIPE)
    print(desk.spam, file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["label"] == "spam"
    output, _ = process.communicate(desk.ham, timeout=120)
    assert (json.loads(output)["label"], process.returncode) == ("ham", 0)


def test_labels_from_a_pipe_are_learned_until_it_closes(desk):
    process = desk.start(names={"labels": "-", "input": None, "output": None}, stdin=PIPE)
    process.communicate(Path("labels").read_text(), timeout=120)
    assert (process.returncode, desk.counts()) == (0, {"ham": 10, "spam": 10})


def test_a_terminal_gets_a_status_line(desk):
    reader, writer = pty.openpty()
    process, shown = desk.start(stderr=writer), b""
    os.close(writer)
    while b"\r\x1b[Klabels 20, predictions 0" not in shown:
        shown += os.read(reader, 4096)
    process.terminate()
    assert process.wait(120) == 0
    os.close(reader)
    assert b"{" not in shown


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--labels=lables", "no file lables"),
        ("--kind=email", "kind"),
        ("--from=start", "earliest"),
        ("--model=labels", "not a folder"),
        ("--config=labels", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line(desk, flag, message):
    process = desk.start(flag)
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1
    assert message in line


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_with_no_room_for_a_snapshot_is_loud_and_scoring_goes_on(desk):
    desk.run()
    Path("fast.toml").write_text("snapshot_seconds = 0.05")
    process = desk.start("--config=fast.toml")
    desk.ask(desk.ham)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
    desk.teach(desk.ham, "ham", 1)
    assert any(json.loads(line)["level"] == "error" for line in process.stderr)
    assert desk.ask(desk.spam)["label"] == "spam"
    process.terminate()
    assert "cannot write the snapshot" in process.communicate(timeout=120)[1].splitlines()[-1]
    assert (process.returncode, desk.counts()["ham"]) == (1, 10)
