"""A commit that was cut short, and an output that was moved before the next start."""

import gzip
import json
import os
import resource
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from consumers.transports.files import journal
from consumers.transports.files.journal import Journal, PendingLines
from consumers.transports.interface import TransportError
from stream_nb.state import Position

# Longer than the journal, so that a limit on the size of files stops the output only.
OLD = [f'{{"old": {number}}}' for number in range(500)]
NEW = [f'{{"new": {number}}}' for number in range(10)]
LINE = len(NEW[0]) + 1
POSITIONS = {"in": Position(10)}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in "work", "away":
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")


def text(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def commit(**files):
    with closing(Journal(Path("positions"))) as opened:
        opened.commit(
            POSITIONS, [PendingLines(Path(name), text(each), 0o666) for name, each in files.items()]
        )


def restart():
    with closing(Journal(Path("positions"))) as opened:
        assert opened.positions == POSITIONS


def answers():
    """Every whole object in the output, wherever it is now."""
    found = []
    for file in [*Path().glob("out*"), *Path("../away").iterdir()]:
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        found += [line for line in data.decode().splitlines() if line.endswith("}")]
    return sorted(found)


@contextmanager
def disk_full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with pytest.raises(TransportError, match=r"cannot write to .*out"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def killed_after(count):
    def write(descriptor, data):
        if data.startswith(b'{"failed_at"'):
            return os.write(descriptor, data)
        if count:
            os.write(descriptor, data[:count])
        raise Killed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "write_durably", write)
        with pytest.raises(Killed):
            yield


def left_alone():
    pass


def renamed():
    Path("out").rename("out-before")


def renamed_and_created():
    Path("out").rename("out.1")
    Path("out").touch()


def copied_and_truncated():
    shutil.copy("out", "out.1")
    os.truncate("out", 0)


def compressed():
    Path("out.1.gz").write_bytes(gzip.compress(Path("out").read_bytes()))
    Path("out").unlink()


def moved_away():
    Path("out").rename("../away/out")


def copied_away_and_truncated():
    shutil.copy("out", "../away/out")
    os.truncate("out", 0)


ROTATIONS = [left_alone, renamed, renamed_and_created, copied_and_truncated, compressed]
CUTS = [0, 1, 3 * LINE - 1, 3 * LINE, 3 * LINE + 4, 10 * LINE - 1]


@pytest.mark.parametrize("move", [*ROTATIONS, moved_away, copied_away_and_truncated])
@pytest.mark.parametrize("room", CUTS)
def test_after_a_full_disk_each_line_is_written_once_wherever_the_output_went(move, room):
    commit(out=OLD)
    with disk_full_at(len(text(OLD)) + room):
        commit(first=["a"], out=NEW, last=["b"])
    move()
    restart()
    assert answers() == sorted(OLD + NEW)
    assert (Path("first").read_text(), Path("last").read_text()) == ("a\n", "b\n")
    assert text(OLD + NEW).endswith(Path("out").read_bytes())
    assert move != left_alone or Path("out").read_bytes() == text(OLD + NEW)


def test_a_disk_that_fills_again_during_the_recovery_repeats_nothing():
    commit(out=OLD)
    with disk_full_at(len(text(OLD)) + LINE + 2):
        commit(out=NEW)
    for room in LINE + 2, LINE + 5, 4 * LINE + 1:
        with disk_full_at(len(text(OLD)) + room):
            restart()
    moved_away()
    with killed_after(2 * LINE + 1):
        restart()
    restart()
    assert Path("out").read_bytes() == text(NEW[4:])


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize(
    ("old", "written"), [*((OLD, cut) for cut in [*CUTS, 10 * LINE]), ([], 3 * LINE + 4), ([], 10 * LINE)]
)
def test_after_a_kill_a_rotated_output_is_found(rotate, old, written):
    commit(out=old)
    with killed_after(written):
        commit(out=NEW)
    rotate()
    restart()
    assert answers() == sorted(old + NEW)


@pytest.mark.parametrize("move", [moved_away, copied_away_and_truncated])
@pytest.mark.parametrize("old", [OLD, []], ids=["later batch", "first batch"])
@pytest.mark.parametrize("put_back", [True, False])
def test_after_a_kill_an_output_that_is_gone_stops_the_run(move, old, put_back):
    commit(out=old)
    with killed_after(3 * LINE):
        commit(out=NEW)
    # The clock's tick may be longer than this test.
    os.utime("positions/journal", (1, 1))
    move()
    for _ in range(2):
        with pytest.raises(TransportError, match=r"Put it back .* positions/repeat"):
            restart()
    if put_back:
        Path("../away/out").rename("out.old")
    else:
        Path("positions/repeat").touch()
    restart()
    assert Path("out").read_bytes() == text(NEW[3:] if put_back else NEW)
    assert not Path("positions/repeat").exists()


def test_lines_that_another_program_added_after_a_kill_repeat_nothing():
    commit(out=OLD)
    with killed_after(3 * LINE):
        commit(out=NEW)
    with Path("out").open("a") as file:
        file.write("a note\n")
    restart()
    assert Path("out").read_bytes() == text([*OLD, *NEW[:3], "a note", *NEW[3:]])


def test_the_same_lines_from_an_earlier_run_do_not_count_as_written():
    Path("earlier").write_bytes(text(NEW))
    os.utime("earlier", (1, 1))
    with killed_after(0):
        commit(out=NEW)
    renamed()
    restart()
    assert Path("out").read_bytes() == text(NEW)


def test_a_rotation_in_the_middle_of_a_commit_and_then_a_kill_repeat_nothing(monkeypatch):
    def replace_and_rotate(opened, content):
        replace(opened, content)
        if not Path("out.1").exists():
            renamed_and_created()

    commit(out=OLD)
    replace = Journal._replace
    monkeypatch.setattr(Journal, "_replace", replace_and_rotate)
    with killed_after(3 * LINE):
        commit(out=NEW)
    restart()
    assert Path("out").read_bytes() == text(NEW)


@pytest.mark.parametrize("old", [OLD, []], ids=["later batch", "first batch"])
@pytest.mark.parametrize("written", [0, LINE + 2])
def test_a_journal_of_the_first_release_is_completed(old, written):
    Path("out").write_bytes(text(old) + text(NEW)[:written])
    append = {"path": "../out", "mode": 0o666, "start": len(text(old)), "size": len(text(NEW))}
    header = {"positions": {"in": {"offset": 10, "identity": ""}}, "appends": [append]}
    Path("positions").mkdir()
    Path("positions/journal").write_bytes(text([json.dumps(header), *NEW]))
    restart()
    assert Path("out").read_bytes() == text(old + NEW)
