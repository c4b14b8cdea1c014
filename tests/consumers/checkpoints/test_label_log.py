import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import pytest

from consumers.checkpoints import label_log
from consumers.checkpoints.snapshots import SnapshotWriter
from stream_nb import StreamNB
from stream_nb.errors import SnapshotError
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import Progress

LEARNED = {"ham": 10, "spam": 10}
ONLY_LEARN = {"input": (), "output": None}


def logs():
    return sorted(Path("model").glob("*.wal"))


def train(desk, count=3):
    desk.add("post.jsonl", *[{"text": "parcel", "label": "post"}] * count)
    return desk.command("train post.jsonl --model model")


def crash(desk, **given):
    """Learn what there is, and write no snapshot."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SnapshotWriter, "close", lambda self, _: self.copier.close())
        return desk.run(**given).model


def copy_and_truncate():
    shutil.copy("labels", "labels.1")
    os.truncate("labels", 0)


ROTATIONS = {
    "renamed": lambda: Path("labels").rename("labels.1"),
    "copied": copy_and_truncate,
    "deleted": lambda: Path("labels").unlink(),
    "truncated": lambda: os.truncate("labels", 0),
}


@contextmanager
def piped(desk, **given):
    """Yield a worker that has learned the desk's labels from a pipe, and a function that sends one more."""

    def send():
        count = service.counters.labels
        print(json.dumps({"text": "hello", "label": "ham"}), file=pipe, flush=True)
        desk.wait(lambda: service.counters.labels > count)

    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDWR), "w") as pipe:
        print(Path("labels").read_text(), file=pipe, flush=True)
        with desk.running(labels="pipe", **given) as service:
            yield service, send


@pytest.fixture(autouse=True)
def settle_quickly(monkeypatch):
    monkeypatch.setattr("consumers.transports.files.follower.SETTLE_SECONDS", 0.05)
    monkeypatch.setattr("consumers.transports.files.line_reader.SETTLE_SECONDS", 0.05)
    monkeypatch.setattr("consumers.checkpoints.snapshots._POLL_SECONDS", 0.05)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_train_after_a_rotation_keeps_the_unsaved_labels(desk, rotation):
    with desk.running() as service:
        ROTATIONS[rotation]()
        desk.teach("hello", "ham", 2)
        desk.wait(lambda: service.counters.labels == 22)
        train(desk)
        assert desk.counts() == {"ham": 12, "post": 3, "spam": 10}
        desk.wait(lambda: service.model.progress.generation == 1)
        desk.teach("hello", "ham", 1)
        desk.wait(lambda: service.counters.labels == 23)
    assert desk.counts() == {"ham": 13, "post": 3, "spam": 10}
    assert logs() == []


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_crash_before_the_first_snapshot_loses_nothing(desk, rotation):
    crash(desk, batch_size=7)
    ROTATIONS[rotation]()
    desk.teach("hello", "ham", 2)
    crash(desk)
    assert SnapshotFolder("model").entries() == []
    desk.run()
    assert desk.counts() == {"ham": 12, "spam": 10}


def test_labels_from_a_pipe_outlive_a_kill(desk):
    process = desk.start(names={"labels": "-"}, stdin=PIPE)
    print(Path("labels").read_text(), file=process.stdin, flush=True)
    assert desk.ask(desk.spam)["label"] == "spam"
    process.kill()
    process.wait()
    assert {path.stat().st_mode & 0o777 for path in logs()} == {0o600}
    desk.add("none")
    desk.run(labels="none")
    assert desk.counts() == LEARNED


@pytest.mark.parametrize("change", ["save", "merge"])
def test_labels_piped_in_during_a_change_reach_the_new_generation(desk, change):
    other = StreamNB().partial_fit(["parcel"], ["post"])
    other.progress = Progress(consumed=1000)
    with piped(desk, snapshot_labels=1) as (service, send):
        desk.wait(lambda: service.counters.snapshots)
        changed = StreamNB.load("model")
        send()
        desk.wait(lambda: desk.counts()["ham"] == 11)
        changed.merge(other) if change == "merge" else changed.partial_fit(["parcel"], ["post"])
        changed.save("model/")
        send()
    assert desk.counts() == {"ham": 12, "post": 1, "spam": 10}


def test_a_worker_that_stops_during_a_change_leaves_its_log_to_the_next(desk):
    desk.run()
    with SnapshotFolder("model").new_generation() as write:
        state = SnapshotFolder("model").newest()
        with piped(desk):
            pass
        write(state)
    desk.run()
    assert desk.counts() == {"ham": 20, "spam": 20}


def test_merge_keeps_the_unsaved_labels(desk):
    crash(desk)
    StreamNB().partial_fit(["parcel"], ["post"]).save("other/")
    desk.command("snapshot merge other --model model")
    assert desk.counts() == LEARNED | {"post": 1}


def test_a_generation_that_lacks_lost_labels_is_refused_until_it_is_restored(desk, monkeypatch, caplog):
    monkeypatch.setattr(label_log, "_KEEP_SECONDS", -1)
    with piped(desk, snapshot_labels=1) as (service, send):
        desk.wait(lambda: service.counters.snapshots)
        stale = StreamNB.load("model")
        send()
        desk.wait(lambda: desk.counts()["ham"] == 11 and not logs())
        stale.save("model/")
        desk.wait(lambda: "the running model stays, because generation 1 lacks" in caplog.text)
        assert desk.counts(service.model)["ham"] == 11
    with pytest.raises(SnapshotError, match=r"positions 20 to 20, which .* the pipe pipe may no longer hold"):
        desk.run(labels="pipe")
    desk.command(f"snapshot restore {SnapshotFolder('model').entries()[0].name} --model model")
    desk.add("none")
    assert desk.counts(desk.run(labels="none").model) == LEARNED


def test_a_restore_does_not_bring_back_the_logged_labels(desk):
    with piped(desk, snapshot_labels=1) as (service, send):
        desk.wait(lambda: service.counters.snapshots)
        good = SnapshotFolder("model").entries()[0].name
        send()
        desk.wait(lambda: desk.counts()["ham"] == 11)
        assert "came from a pipe" in desk.command(f"snapshot restore {good} --model model")
        desk.wait(lambda: service.model.progress.generation == 1)
        assert desk.counts(service.model) == LEARNED


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: data[:-5] + b"wrong"])
def test_a_damaged_end_of_the_log_is_read_from_the_stream(desk, damage):
    crash(desk, batch_size=7)
    (path,) = logs()
    path.write_bytes(damage(path.read_bytes()))
    assert desk.run().counters.labels == 6
    assert desk.counts() == LEARNED


def test_the_log_keeps_the_settings_and_every_part_of_a_label(desk):
    event = {"id": 1, "text": "hello", "label": "ham", "host": 10**19, "ms": 5, "timestamp": 200}
    desk.add("labels", event, event | {"label": "spam", "timestamp": 100}, event | {"id": 2})
    desk.add("labels", event | {"id": 2, "retract": True}, event | {"label": "spam", "automatic": True})
    learned = crash(desk, classifier={"categorical": ["host"], "numeric": ["ms"]}, **ONLY_LEARN)
    replayed = label_log.newest_model(SnapshotFolder("model"))
    assert replayed.state().header == learned.state().header
    assert desk.table(replayed) == desk.table(learned) == desk.table(desk.run().model)
    assert desk.counts(replayed) == {"ham": 11, "spam": 10}


def test_the_log_stays_within_its_limit_while_it_is_needed(desk, monkeypatch):
    monkeypatch.setattr(label_log, "_MAX_BYTES", 1000)
    with SnapshotFolder("model").new_generation():
        desk.run(batch_size=1)
    assert 0 < sum(path.stat().st_size for path in logs()) <= 1000


def test_a_backlog_of_large_labels_brings_a_snapshot_forward(desk, monkeypatch):
    monkeypatch.setattr(label_log, "_MAX_BYTES", 400)
    with desk.running(snapshot_seconds=1000) as service:
        desk.wait(lambda: service.counters.snapshots)


def test_the_log_leaves_half_of_a_small_disk_free_and_keeps_its_start(desk, monkeypatch):
    def used():
        return sum(path.stat().st_size for path in logs())

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4000 - used()))
    monkeypatch.setattr(SnapshotWriter, "write_if_due", lambda *_: None)
    crash(desk, batch_size=1)
    assert 0 < used() <= 2000
    assert 0 < label_log.newest_model(SnapshotFolder("model")).progress.consumed < 20


def test_the_log_is_synced_while_the_worker_runs(desk, monkeypatch):
    synced = []
    monkeypatch.setattr("consumers.checkpoints.snapshots._SYNC_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    with desk.running():
        desk.wait(lambda: logs()[0].stat().st_ino in synced)


@pytest.mark.parametrize("command", ["train labels", "snapshot merge other", "snapshot restore {}"])
def test_a_command_deletes_the_messages_that_a_killed_worker_left(desk, command):
    StreamNB().partial_fit(["parcel"], ["post"]).save("other/")
    desk.run()
    desk.teach("hello", "ham", 2)
    crash(desk)
    desk.command(command.format(SnapshotFolder("model").entries()[0].name) + " --model model")
    assert logs() == []


def test_a_command_leaves_the_log_of_a_running_worker(desk):
    with desk.running():
        train(desk)
        assert logs()


def test_merge_takes_the_unsaved_labels_of_a_source(desk):
    desk.run()
    desk.teach("hello", "ham", 2)
    crash(desk)
    desk.command("snapshot merge model --model all")
    assert desk.counts(StreamNB.load("all")) == {"ham": 12, "spam": 10}


def learn_from_a_pipe(desk):
    with piped(desk):
        pass


def learn_across_a_rotation(desk):
    desk.run()
    Path("labels").rename("labels.1")
    desk.teach("hello", "ham", 2)
    desk.run()


@pytest.mark.parametrize("learn", [learn_from_a_pipe, learn_across_a_rotation])
def test_a_model_loaded_before_the_first_label_is_refused_but_a_new_one_is_not(desk, learn):
    train(desk)
    stale = StreamNB.load("model")
    learn(desk)
    stale.save("model/")
    Path("labels").write_text("")
    with pytest.raises(SnapshotError, match="lacks the labels at positions 0 to"):
        desk.run(**ONLY_LEARN)
    StreamNB().partial_fit(["new"], ["post"]).save("model/")
    assert desk.counts(desk.run(**ONLY_LEARN).model) == {"post": 1}


def test_a_model_loaded_before_the_first_label_reads_a_whole_file_again(desk):
    train(desk)
    stale = StreamNB.load("model")
    desk.run()
    stale.save("model/")
    assert desk.counts(desk.run().model) == LEARNED | {"post": 3}


def test_the_messages_of_a_replaced_model_leave_the_log(desk):
    desk.run()
    desk.teach("hello", "ham", 2)
    crash(desk)
    StreamNB().partial_fit(["new"], ["post"]).save("model/")
    desk.add("other", {"text": "hello", "label": "ham"})
    desk.run(labels="other", **ONLY_LEARN)
    assert logs() == []
