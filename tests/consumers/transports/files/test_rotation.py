"""Which rotated files are unread, whatever the clock did."""

import gzip
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from consumers.transports.files.follower import FollowedFile
from consumers.transports.files.lines import LineRules
from consumers.transports.interface import TransportError
from stream_nb.state import Position

NOW, HOUR, YEAR = 1_700_000_000, 3600, 365 * 86400


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("consumers.transports.files.follower.SETTLE_SECONDS", 0.01)


def write(text, when, name="in.log"):
    with Path(name).open("a") as file:
        file.write(text)
    os.utime(name, (when, when))


def shift():
    for file in sorted(Path().glob("in.log.*"), reverse=True):
        number, _, ending = file.name.removeprefix("in.log.").partition(".")
        file.rename(f"in.log.{int(number) + 1}{ending and '.gz'}")


def as_logrotate():
    shift()
    Path("in.log").rename("in.log.1")


def by_copying():
    shift()
    shutil.copy2("in.log", "in.log.1")
    os.truncate("in.log", 0)


def compressed():
    as_logrotate()
    Path("in.log.1.gz").write_bytes(gzip.compress(Path("in.log.1").read_bytes()))
    shutil.copystat("in.log.1", "in.log.1.gz")
    Path("in.log.1").unlink()


def counting_up():
    Path("in.log").rename(f"in.log.{len(list(Path().glob('in.log.*'))) + 1}")


def dated():
    Path("in.log").rename(f"in.log-{Path('in.log').stat().st_mtime:.0f}")


def read(positions, most=None):
    """One run, which takes up to `most` lines and updates `positions`."""
    lines = []
    with closing(FollowedFile("in.log", LineRules(1024), 1, until_idle=True)) as file:
        file.resume(positions)
        while not file.caught_up and len(lines) != most:
            lines += [record.value.decode() for record in file.read()]
        positions[file.key] = file.position().stored()
    return lines


@pytest.mark.parametrize("rotate", [as_logrotate, by_copying, compressed, counting_up, dated])
@pytest.mark.parametrize("older", [0, 2], ids=["first rotation", "old files"])
@pytest.mark.parametrize("first", ["", "a\n"], ids=["nothing read", "a line read"])
@pytest.mark.parametrize("step_before", ["b", "c", "d", None])
def test_each_line_is_read_once_wherever_the_clock_steps_back(rotate, older, first, step_before):
    now, positions = NOW, {}
    for number in range(older):
        write(f"old {number}\n", now := now + 60)
        rotate()
    write(first, now := now + 60)
    assert read(positions) == first.split()
    for line in "bcd":
        write(f"{line}\n", now := now + 60 - HOUR * (line == step_before))
        rotate()
    write("e\n", now + 60)
    lines = [line for _ in range(6) for line in read(positions, most=1)]
    # Only the numbers of logrotate give the order when the times do not.
    ordered = step_before is None or rotate in (as_logrotate, compressed)
    assert (lines if ordered else sorted(lines)) == list("bcde")


@pytest.mark.parametrize("lines", ["abc", "aaa"])
@pytest.mark.parametrize("step", [HOUR, 50 * YEAR])
def test_a_step_between_two_rotations_skips_nothing(lines, step):
    write(f"{lines[0]}\n", NOW)
    assert read(positions := {}) == [lines[0]]
    as_logrotate()
    write(f"{lines[1]}\n", NOW - step)
    as_logrotate()
    write(f"{lines[2]}\n", NOW - step)
    assert read(positions) == list(lines[1:])


def test_a_backup_of_the_file_being_read_is_not_read_again():
    write("a\n", NOW)
    read(positions := {})
    shutil.copy2("in.log", "in.log.20231114")
    write("b\n", NOW + 60)
    Path("in.log").rename("in.log.1")
    write("c\n", NOW + 120)
    assert read(positions) == ["b", "c"]


def test_a_file_that_may_be_an_old_one_put_back_stops_the_reader():
    write("a\n", NOW)
    read(positions := {})
    dated()
    write("b\n", NOW - YEAR, "in.log-1")
    write("c\n", NOW + 60)
    with pytest.raises(TransportError, match=r"in\.log-1 .* move it .* touch it"):
        read(positions)
    Path("in.log-1").touch()
    assert read(positions) == ["b", "c"]


def test_a_position_that_lists_no_rotated_files_goes_by_their_order():
    write("old\n", NOW - 60)
    as_logrotate()
    write("a\n", NOW)
    read(positions := {})
    ((key, position),) = positions.items()
    positions[key] = Position(position.offset, position.identity.partition(";")[0])
    as_logrotate()
    write("b\n", NOW - HOUR)
    as_logrotate()
    write("c\n", NOW - HOUR)
    assert read(positions) == ["b", "c"]
