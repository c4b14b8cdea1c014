import os
import re
from pathlib import Path

import pytest

from consumers.checkpoints.claims import FolderClaimedError
from consumers.settings import WorkerSettings
from consumers.worker.default_labels import with_default_labels
from consumers.worker.worker import Worker

ONLY_LEARN = {"input": (), "output": None}


@pytest.fixture
def other(desk):
    desk.add("other", {"text": "parcel", "label": "post"})
    return ONLY_LEARN | {"labels": "other"}


def test_a_worker_with_other_labels_is_refused_until_the_first_is_killed(desk, other):
    process = desk.start()
    desk.ask(desk.spam)
    names = f"process {process.pid} .* file {Path('labels').absolute()} .* file {Path('other').absolute()}"
    with pytest.raises(FolderClaimedError, match=names):
        desk.run(**other)
    process.kill()
    process.wait()
    desk.run(**other)
    assert desk.counts() == {"ham": 10, "post": 1, "spam": 10}
    assert all(re.match("snapshot-", path.name) for path in Path("model").iterdir())


def test_a_pipe_is_a_stream_of_its_own(desk):
    os.mkfifo("pipe")
    with desk.running(labels="pipe"), pytest.raises(FolderClaimedError, match="the pipe pipe"):
        desk.run(labels="pipe", **ONLY_LEARN)


def test_replicas_and_followers_share_the_folder(desk):
    Path("link").symlink_to("labels")
    with desk.running(**ONLY_LEARN):
        assert with_default_labels(WorkerSettings(model="model", http="0")).labels is None
        desk.run(labels="./labels", **ONLY_LEARN)
        desk.run(labels="link", **ONLY_LEARN)
        desk.run(labels=None)
    assert desk.counts() == {"ham": 10, "spam": 10}


def test_a_move_to_other_labels_keeps_what_the_last_worker_saved_on_its_way_out(desk, other):
    successor = Worker(WorkerSettings(**other, model="model", until_idle=True))
    desk.run()
    successor.run()
    assert desk.counts() == {"ham": 10, "post": 1, "spam": 10}


def test_a_worker_on_a_remote_folder_is_refused_too(desk, other, bucket, monkeypatch):
    monkeypatch.setattr("stream_nb.snapshots.leases.RENEW_SECONDS", 0.05)
    monkeypatch.setattr("stream_nb.snapshots.leases.POLL_SECONDS", 0.05)
    with desk.running(model=f"{bucket}/m"), pytest.raises(FolderClaimedError):
        desk.run(model=f"{bucket}/m", **other)
    assert desk.counts(desk.run(model=f"{bucket}/m", **other).model) == {"ham": 10, "post": 1, "spam": 10}
    assert list(Path().glob("*.wal")) == []
