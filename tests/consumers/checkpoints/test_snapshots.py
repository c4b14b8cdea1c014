import errno
import threading

import pytest

from stream_nb import StreamNB
from stream_nb.snapshots import SnapshotFolder, load_state


@pytest.mark.parametrize("given", [{"snapshot_labels": 20}, {"snapshot_seconds": 0.05}])
def test_snapshots_are_written_while_running(desk, given):
    with desk.running(**{"snapshot_seconds": 1000} | given) as service:
        desk.wait(lambda: service.counters.snapshots)
        assert desk.counts() == {"ham": 10, "spam": 10}


def test_a_slow_and_then_full_disk_is_loud_and_scoring_goes_on(desk, monkeypatch, caplog):
    def full(*_):
        writing.set()
        released.wait()
        raise OSError(errno.ENOSPC, "No space left on device")

    writing, released = threading.Event(), threading.Event()
    desk.run()
    with desk.running(snapshot_seconds=0.05) as service:
        with monkeypatch.context() as patch:
            patch.setattr(SnapshotFolder, "write", full)
            try:
                desk.teach(desk.ham, "ham", 1)
                desk.wait(writing.is_set)
                assert desk.ask(desk.spam)["label"] == "spam"
            finally:
                released.set()
            desk.wait(lambda: service.counters.snapshot_failures > 1)
            assert desk.ask(desk.ham)["label"] == "ham"
            assert desk.counts()["ham"] == 10
        desk.wait(lambda: desk.counts()["ham"] == 11)
    assert any(r.levelname == "ERROR" and "No space left" in r.getMessage() for r in caplog.records)


def test_a_new_generation_is_adopted_and_catches_up(desk):
    desk.run()
    with desk.running() as service:
        desk.teach(desk.ham, "ham", 3)
        desk.wait(lambda: service.counters.labels == 3)
        trained = StreamNB.load("model")
        trained.partial_fit(["parcel delivery"] * 10, ["post"] * 10)
        trained.save("model/")
        desk.wait(lambda: service.model.progress.generation == 1)
        assert desk.ask("parcel delivery")["label"] == "post"
    assert desk.counts() == {"ham": 13, "post": 10, "spam": 10}


def test_a_generation_that_contradicts_the_settings_is_not_adopted(desk, caplog):
    with desk.running(classifier={"kind": "text"}):
        StreamNB(kind="log").save("model/")
        desk.wait(lambda: "the running model stays" in caplog.text)
        assert desk.ask(desk.spam)["label"] == "spam"


def test_a_worker_that_only_scores_picks_up_new_snapshots(desk):
    desk.run(input=(), output=None)
    with desk.running(labels=None):
        desk.teach("parcel delivery", "post")
        desk.run(input=(), output=None)
        desk.wait(lambda: desk.ask("parcel delivery")["label"] == "post")
    assert len(SnapshotFolder("model").entries()) == 2


@pytest.mark.parametrize("copy", ["state", "token_counts"])
def test_scoring_goes_on_and_learning_rests_while_the_model_is_copied(desk, monkeypatch, copy):
    def slow(model):
        copying.set()
        released.wait()
        return original(model)

    original, copying, released = getattr(StreamNB, copy), threading.Event(), threading.Event()
    monkeypatch.setattr(StreamNB, copy, slow)
    with desk.running(snapshot_labels=20, export="counts.csv") as service:
        try:
            desk.wait(copying.is_set)
            desk.teach(desk.ham, "ham", 1)
            assert desk.ask(desk.spam)["label"] == "spam"
            assert service.counters.labels == 20
        finally:
            released.set()
        desk.wait(lambda: service.counters.snapshots and service.counters.labels == 21)
        header = load_state("model").header
        assert sum(header.examples) == header.progress.consumed == 20
