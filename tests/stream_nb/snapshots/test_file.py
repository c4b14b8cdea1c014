import errno
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from stream_nb.errors import SnapshotError
from stream_nb.snapshots import load_state, save_state
from stream_nb.state import ModelState


def test_header_and_arrays_come_back_with_their_types(tmp_path, state_at):
    header = state_at(7, labels=["späm", 1, 2.5, True, '"stream_nb.checksum":"' + "0" * 32 + '"']).header
    arrays = {
        "strided": np.arange(12, dtype=np.int32).reshape(3, 4).T,
        "empty": np.zeros((0, 3), np.float32),
        "scalar": np.array(2**63, np.uint64),
    }
    loaded = load_state(save_state(ModelState(header, arrays), tmp_path / "model"))
    assert repr(loaded.header) == repr(header)
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded.arrays[name], array, strict=True)
        assert loaded.arrays[name].flags.writeable


def test_any_safetensors_reader_opens_a_snapshot(tmp_path, state_at):
    assert load_file(save_state(state_at(), tmp_path / "model"))["keys"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data, at: data[:at], id="cut"),
        pytest.param(lambda data, at: data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], id="low bit"),
        pytest.param(lambda data, at: data[:at] + bytes([data[at] ^ 128]) + data[at + 1 :], id="high bit"),
        pytest.param(lambda data, at: data[:at] + b"\n" + data[at + 1 :], id="white space"),
        pytest.param(lambda data, at: data + bytes(at + 1), id="appended"),
    ],
)
def test_damage_at_any_byte_is_refused_by_name(tmp_path, state_at, damage):
    path = save_state(state_at(), tmp_path / "precious")
    data = path.read_bytes()
    for altered in {damage(data, at) for at in range(len(data))} - {data}:
        path.write_bytes(altered)
        with pytest.raises(SnapshotError, match="precious"):
            load_state(path)


def test_another_programs_safetensors_file_is_refused(tmp_path):
    save_file({"weights": np.ones(2)}, tmp_path / "other")
    with pytest.raises(SnapshotError, match="not a snapshot"):
        load_state(tmp_path / "other")


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(SnapshotError, match="nowhere: no such file"):
        load_state(tmp_path / "nowhere")
    with pytest.raises(SnapshotError, match="holds no snapshot"):
        load_state(tmp_path)


def test_files_and_new_folders_are_for_the_owner_only(tmp_path, state_at):
    path = save_state(state_at(), f"{tmp_path}/new/")
    assert path.parent == tmp_path / "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_the_file_is_synced_before_it_appears_and_its_folder_after(tmp_path, state_at, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    save_state(state_at(), path)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, state_at, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = save_state(state_at(1), tmp_path / "model")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(SnapshotError, match="model: No space left"):
        save_state(state_at(2), path)
    assert load_state(path).header.progress.consumed == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_special_file_is_not_replaced(tmp_path, state_at):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SnapshotError, match="not a regular file"):
        save_state(state_at(), tmp_path / "pipe")


def test_snapshots_are_usable_without_numba():
    program = "import sys, stream_nb.snapshots; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
