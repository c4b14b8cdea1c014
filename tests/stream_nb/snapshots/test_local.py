import fcntl
import stat
import subprocess
import sys
import threading
import time

import pytest

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.local import LocalStorage
from stream_nb.snapshots.names import LOCK

HOLD_THE_LOCK = """
import pathlib, sys
from stream_nb.snapshots.local import LocalStorage
with LocalStorage(pathlib.Path(sys.argv[1])).lock():
    print("locked", flush=True)
    sys.stdin.read()
"""


def is_flocked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_the_lock_is_an_owner_only_file_that_stays(tmp_path):
    with LocalStorage(tmp_path).lock():
        assert is_flocked(tmp_path / LOCK)
    assert not is_flocked(tmp_path / LOCK)
    assert stat.S_IMODE((tmp_path / LOCK).stat().st_mode) == 0o600


def test_the_lock_waits_for_the_flock_of_an_earlier_release(tmp_path, caplog):
    order = []

    def change_the_model():
        with LocalStorage(tmp_path).lock():
            order.append("locked")

    waiter = threading.Thread(target=change_the_model)
    with (tmp_path / LOCK).open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        waiter.start()
        while waiter.is_alive() and "waiting for another command" not in caplog.text:
            time.sleep(0.01)
        waiter.join(0.2)
        order.append("released")
    waiter.join()
    assert order == ["released", "locked"]


def test_a_killed_process_leaves_no_lock(tmp_path):
    command = [sys.executable, "-c", HOLD_THE_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "locked\n"
        assert is_flocked(tmp_path / LOCK)
        holder.kill()
    assert not is_flocked(tmp_path / LOCK)


@pytest.mark.parametrize("content", [None, "mine"])
def test_a_link_in_place_of_the_lock_is_not_followed(tmp_path, content):
    target = tmp_path / "target"
    if content:
        target.write_text(content)
    (tmp_path / LOCK).symlink_to(target)
    with pytest.raises(SnapshotError, match="cannot write snapshots in"), LocalStorage(tmp_path).lock():
        pass
    assert (target.read_text() if target.exists() else None) == content
