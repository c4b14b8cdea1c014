import logging
import os
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from consumers.cli import app
from stream_nb import StreamNB
from stream_nb.errors import SnapshotError
from stream_nb.snapshots import Retention, SnapshotFolder, leases, load_state, remote, save_state


def test_a_new_worker_starts_from_the_newest_snapshot_and_sees_later_ones(s3, bucket, state_at):
    writer, reader = SnapshotFolder(f"{bucket}/model"), SnapshotFolder(f"{bucket}/model/")
    assert reader.newest() is None
    for consumed in 5, 9:
        written = writer.write(state_at(consumed))
        assert reader.newest().header == state_at(consumed).header
    assert str(written) == f"{bucket}/model/{written.name}"
    assert s3.isfile(str(written))


def test_the_commands_and_the_library_share_a_remote_model(bucket, tmp_path):
    url, spam = f"{bucket}/model", tmp_path / "spam.txt"
    StreamNB().partial_fit(["lunch at noon"] * 5, ["ham"] * 5).save(f"{url}/")
    spam.write_text("win a prize\n" * 6)
    for command in ["train", str(spam), "--label", "spam"], ["classify", str(spam)]:
        result = CliRunner().invoke(app, [*command, "--model", url])
        assert result.exit_code == 0, result.output
    assert result.stdout.count('"label":"spam"') == 6
    assert StreamNB.load(url).class_count_.tolist() == [5, 6]


def test_a_url_names_a_file_unless_it_is_a_folder_or_ends_in_a_slash(bucket, state_at):
    save_state(state_at(1), f"{bucket}/one")
    assert load_state(f"{bucket}/one").header == state_at(1).header
    with pytest.raises(SnapshotError, match="not a folder"):
        SnapshotFolder(f"{bucket}/one").newest()
    save_state(state_at(2), f"{bucket}/many/")
    save_state(state_at(1), f"{bucket}/many")
    assert load_state(f"{bucket}/many").header == state_at(1, generation=2).header


def test_a_snapshot_that_is_uploaded_in_parts_comes_back_whole(bucket, state_at):
    state = state_at()
    state.arrays["keys"] = np.arange(14_000_000, dtype=np.uint64)
    SnapshotFolder(bucket).write(state)
    assert np.array_equal(load_state(bucket).arrays["keys"], state.arrays["keys"])


def test_old_snapshots_are_pruned(bucket, state_at):
    folder = SnapshotFolder(f"{bucket}/model", Retention(recent=2, daily=0, weekly=0))
    for consumed in range(4):
        folder.write(state_at(consumed))
    assert [entry.consumed for entry in folder.entries()] == [3, 2]


def test_a_damaged_snapshot_is_named_by_its_url_and_passed_over(s3, bucket, state_at, caplog):
    folder = SnapshotFolder(f"{bucket}/model")
    folder.write(state_at(1))
    damaged = str(folder.write(state_at(2)))
    s3.pipe_file(damaged, s3.cat_file(damaged)[:-1])
    assert folder.newest().header.progress.consumed == 1
    assert f"{damaged} is damaged" in caplog.text


def test_simultaneous_new_generations_build_on_each_other(bucket, state_at):
    folder = SnapshotFolder(f"{bucket}/model")

    def add_label(label):
        with folder.new_generation() as write:
            state = folder.newest()
            write(state_at(labels=[*(state.header.labels if state else []), label]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_label, range(4)))
    header = load_state(f"{bucket}/model").header
    assert (sorted(header.labels), header.progress.generation) == ([0, 1, 2, 3], 4)


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(leases, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(leases, "LAPSE_SECONDS", 2)


def kill_while_holding(url, what, **environment):
    hold = f"with SnapshotFolder({url!r}).storage.{what}: os.kill(os.getpid(), 9)"
    script = f"import os\nfrom stream_nb.snapshots import SnapshotFolder\n{hold}"
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | environment).returncode == -9


def test_a_lock_is_kept_for_as_long_as_its_holder_lives(bucket, state_at, monkeypatch, short_leases):
    monkeypatch.setattr(remote, "LOCK_WAIT_SECONDS", 3)
    with (
        SnapshotFolder(f"{bucket}/model").new_generation(),
        pytest.raises(SnapshotError, match=f"another command is changing the model in {bucket}/model"),
    ):
        save_state(state_at(), f"{bucket}/model/")


def test_the_lock_of_a_killed_command_lapses(bucket, state_at, short_leases):
    folder = SnapshotFolder(f"{bucket}/model")
    kill_while_holding(f"{bucket}/model", "lock()")
    assert folder.storage.is_locked()
    written = save_state(state_at(), f"{bucket}/model/")
    assert folder.storage.names() == [written.name]


def test_a_lapsed_lock_does_not_count_as_held(bucket, short_leases, monkeypatch):
    storage = SnapshotFolder(f"{bucket}/model").storage
    kill_while_holding(f"{bucket}/model", "lock()")
    assert storage.is_locked()
    monkeypatch.setattr(leases, "LAPSE_SECONDS", 0)
    assert not storage.is_locked()


def test_a_command_that_stalled_and_lost_the_lock_saves_nothing(bucket, state_at, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 1000)
    monkeypatch.setattr(leases, "LAPSE_SECONDS", 0)
    folder = SnapshotFolder(f"{bucket}/model")
    with ExitStack() as second:
        with folder.new_generation() as write:
            second.enter_context(folder.new_generation())
            with pytest.raises(SnapshotError, match="took over the lock"):
                write(state_at())
        assert folder.storage.names() == [".stream-nb-lock"]


@pytest.mark.parametrize("store", ["local", "s3"])
def test_a_claim_stands_only_while_its_process_lives(request, tmp_path, short_leases, store):
    url = f"{request.getfixturevalue('bucket') if store == 's3' else tmp_path}/model"
    storage = SnapshotFolder(url).storage
    kill_while_holding(url, "claim(b'dead', bool)", TMPDIR=str(tmp_path))
    assert storage.names()
    with storage.claim(b"a", b"a".__ne__) as rival:
        assert rival is None
        with storage.claim(b"b", b"b".__ne__) as rival:
            assert rival == b"a"
        with storage.claim(b"a", b"a".__ne__) as rival:
            assert rival is None
    assert storage.names() == []


def test_a_restart_on_the_same_machine_does_not_wait_for_its_old_claim(bucket, caplog):
    storage = SnapshotFolder(f"{bucket}/model").storage
    kill_while_holding(f"{bucket}/model", "claim(b'dead', bool)")
    with storage.claim(b"a", bool) as rival:
        assert rival is None
    assert "still running" not in caplog.text
    assert storage.names() == []


def test_a_missing_bucket_does_not_pass_for_an_empty_folder(s3, state_at):
    folder = SnapshotFolder("s3://misspelt/model")
    for use in (
        folder.newest,
        partial(folder.write, state_at()),
        partial(save_state, state_at(), "s3://misspelt/m/"),
    ):
        with pytest.raises(SnapshotError, match=r"s3://misspelt/m.*the bucket does not exist"):
            use()
    assert not s3.exists("misspelt")


def test_a_silent_store_is_given_up_on(s3, state_at, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(remote, "ANSWER_SECONDS", 0.2)
        s3.clear_instance_cache()
        folder = SnapshotFolder("s3://bucket/model")
        for use in folder.newest, partial(folder.write, state_at()), folder.new_generation().__enter__:
            with pytest.raises(SnapshotError, match="did not answer in time"):
                use()


def test_a_missing_model_is_named(bucket):
    with pytest.raises(SnapshotError, match=f"no model at {bucket}/nowhere: no such"):
        load_state(f"{bucket}/nowhere")


def test_refused_credentials_do_not_pass_for_an_empty_folder(s3, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    s3.clear_instance_cache()
    with pytest.raises(SnapshotError, match=f"cannot list {bucket}/model") as refusal:
        SnapshotFolder(f"{bucket}/model").newest()
    assert "not-the-secret" not in str(refusal.value)


def test_a_store_that_is_down_does_not_pass_for_an_empty_folder(s3, bucket, state_at, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setattr(type(s3), "retries", 1)
        s3.clear_instance_cache()
        with pytest.raises(SnapshotError, match="cannot list"):
            SnapshotFolder(f"{bucket}/model").newest()
        with pytest.raises(SnapshotError, match="cannot write"):
            SnapshotFolder(f"{bucket}/model").write(state_at())


@pytest.mark.parametrize(
    "url", ["memory://me:hunter2@host/model", "memory://me:a/hunter2@host", "memory://host/model?sig=hunter2"]
)
def test_credentials_in_a_url_are_refused_and_never_repeated(url, state_at, caplog):
    caplog.set_level(logging.DEBUG)
    for use in SnapshotFolder, load_state, lambda url: save_state(state_at(), url):
        with pytest.raises(SnapshotError, match="credentials in the environment") as refusal:
            use(url)
        assert "hunter2" not in "".join(traceback.format_exception(refusal.value)) + caplog.text


def test_a_missing_extra_or_unknown_scheme_is_named(monkeypatch):
    with pytest.raises(SnapshotError, match="cannot open nonesuch://model"):
        SnapshotFolder("nonesuch://model")
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(SnapshotError, match="`remote` extra"):
        SnapshotFolder("memory://model")


def test_a_file_url_is_a_local_folder(tmp_path, state_at):
    assert SnapshotFolder(f"file://{tmp_path}").write(state_at()).parent == tmp_path
