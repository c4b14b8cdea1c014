import gzip
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from consumers.settings import WorkerSettings
from consumers.transports.files import journal
from consumers.transports.interface import FileSource, Outgoing, TopicSource, TransportError
from consumers.transports.selection import fetch, open_transport, publish


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("consumers.transports.files.follower.SETTLE_SECONDS", 0.05)


def settings(**given):
    return WorkerSettings(**{"input": "in.log", "output": "out", "until_idle": True} | given)


def add(name, text):
    with Path(name).open("a") as file:
        file.write(text)


def echo(source, until):
    """Copy input to output until `until` holds, and return the lines."""
    lines, deadline = [], time.monotonic() + 30
    while not until(lines):
        assert time.monotonic() < deadline, lines
        if records := source.poll(0.01):
            source.commit([Outgoing(record.value) for record in records], [])
            lines += [record.value.decode() for record in records]
    return lines


def follow(source, count):
    return echo(source, lambda lines: len(lines) >= count)


def run(**given):
    with open_transport(settings(**given)) as (_, source):
        return echo(source, lambda _: source.caught_up())


def test_a_second_run_reads_only_what_is_new_however_the_name_is_spelt():
    add("in.log", "a\nb\n")
    assert run() == ["a", "b"]
    assert run(input="./in.log") == []
    add("in.log", "c\n")
    assert run(input=str(Path("in.log").absolute())) == ["c"]
    assert Path("out").read_text() == "a\nb\nc\n"


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_positions_survive_a_moved_folder(tmp_path, monkeypatch, move):
    add("in.log", "a\n")
    run()
    move(tmp_path / "work", tmp_path / "elsewhere")
    monkeypatch.chdir(tmp_path / "elsewhere")
    add("in.log", "b\n")
    assert run() == ["b"]


def test_half_a_line_waits_and_a_whole_object_does_not(caplog):
    add("in.log", '{"a": 1}\n{"b": {"c": 2}')
    assert run() == ['{"a": 1}']
    assert "half a line, at byte 9" in caplog.text
    add("in.log", "}")
    assert run() == ['{"b": {"c": 2}}']
    add("in.log", "\r\n")
    assert run() == []


def test_a_raw_last_line_needs_no_line_end_when_running_until_idle():
    add("in.log", "a\nb")
    assert run(input_format="raw") == ["a", "b"]


def rename():
    Path("in.log").rename("in.log.1")


def copy_and_truncate():
    shutil.copy("in.log", "in.log.1")
    os.truncate("in.log", 0)


def compress(name="in.log.1"):
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    shutil.copystat(name, f"{name}.gz")
    Path(name).unlink()


def rename_and_compress():
    rename()
    compress()


def copy_truncate_and_compress():
    copy_and_truncate()
    compress()


ROTATIONS = [rename, copy_and_truncate, rename_and_compress, copy_truncate_and_compress]


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("running", [True, False])
def test_a_file_of_which_nothing_was_read_is_found_after_its_rotation(rotate, running):
    def write_and_rotate():
        add("in.log", "a\n")
        rotate()
        add("in.log", "b\n")

    add("in.log.2", "older than the first run\n")
    os.utime("in.log.2", (1, 1))
    add("in.log", "")
    with open_transport(settings(until_idle=False)) as (_, source):
        assert source.poll(0) == []
        if running:
            write_and_rotate()
            follow(source, 1)
    if not running:
        write_and_rotate()
        # A start that is killed before its first batch.
        with open_transport(settings()):
            pass
    run()
    assert Path("out").read_text() == "a\nb\n"


def test_a_copy_whose_original_is_not_yet_truncated_is_not_read_as_well():
    add("in.log", "")
    run()
    add("in.log", "a\n")
    shutil.copy("in.log", "in.log.1")
    assert run() == ["a"]


def test_a_damaged_archive_that_is_due_is_named():
    add("in.log", "a\n")
    run()
    Path("in.log").rename("in.log.2")
    Path("in.log.1.gz").write_bytes(gzip.compress(b"b\n")[:-9])
    add("in.log", "c\n")
    with pytest.raises(TransportError, match=r"cannot unpack a rotated copy of in\.log"):
        run()


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("running", [True, False])
def test_rotation_loses_nothing(rotate, running):
    def write_and_rotate():
        add("in.log", "b\nc")
        rotate()
        add("in.log", "a longer line than before\n")

    add("in.log", "a\n")
    with open_transport(settings(until_idle=False)) as (_, source):
        assert follow(source, 1) == ["a"]
        if running:
            write_and_rotate()
            follow(source, 3)
    if not running:
        write_and_rotate()
    run()
    assert Path("out").read_text() == "a\nb\nc\na longer line than before\n"


@pytest.mark.parametrize("compressed", [(), (4, 3, 2)])
def test_several_rotations_while_stopped_are_read_in_order(compressed):
    add("in.log.4", "older than the first run\n")
    add("in.log", "a\n")
    run()
    for number, line in [(3, "b\n"), (2, "c\n"), (1, "d\n")]:
        add("in.log", line)
        Path("in.log").rename(f"in.log.{number}")
    for number in compressed:
        compress(f"in.log.{number}")
    add("in.log", "e\n")
    assert run() == ["b", "c", "d", "e"]


def test_a_rotated_file_with_the_same_lines_is_still_a_new_file():
    add("in.log", "beat\n")
    run()
    rename()
    add("in.log", "beat\n")
    assert run() == ["beat"]


def test_a_writer_that_stays_on_the_rotated_file_is_followed():
    add("in.log", "a\n")
    with open_transport(settings(until_idle=False)) as (_, source):
        follow(source, 1)
        rename()
        add("in.log", "")
        assert source.poll(0.2) == []
        add("in.log.1", "b\n")
        assert follow(source, 1) == ["b"]
        add("in.log", "c\n")
        assert follow(source, 1) == ["c"]


@pytest.mark.parametrize("remove", [lambda: os.truncate("in.log", 0), lambda: Path("in.log").unlink()])
def test_a_truncated_or_replaced_file_is_read_from_its_start(remove):
    add("in.log", "a\nb\n")
    with open_transport(settings(until_idle=False)) as (_, source):
        follow(source, 2)
        remove()
        assert source.poll(0.05) == []
        add("in.log", "c\nd\ne\n")
        assert follow(source, 3) == ["c", "d", "e"]
    assert run() == []


def save_in_place(source):
    os.truncate("in.log", 0)
    assert source.poll(0.4) == []
    add("in.log", "a\nb\n")


def save_with_backup(_):
    Path("in.log").rename("in.log~")
    add("in.log", "a\nb\n")


@pytest.mark.parametrize("save", [save_in_place, save_with_backup])
def test_an_editor_that_adds_a_line_repeats_nothing(save):
    add("in.log", "a\n")
    with open_transport(settings(until_idle=False)) as (_, source):
        follow(source, 1)
        save(source)
        assert follow(source, 1) == ["b"]


def read_labels(name, positions, **given):
    with open_transport(WorkerSettings(labels=name, **given)) as (source, _):
        source.seek(positions)
        lines = []
        while not source.caught_up():
            lines += [record.value for record in source.poll(0.01)]
        assert source.lag() == 0
        return lines, source.positions()


def test_each_file_of_labels_is_learned_once_under_any_name():
    add("jan", "same\na\n")
    add("feb", "same\nb\n")
    _, positions = read_labels("jan", {})
    lines, positions = read_labels("feb", positions)
    assert lines == [b"same", b"b"]
    shutil.copy("jan", "copy")
    assert read_labels("jan", positions)[0] == read_labels("copy", positions)[0] == []


def test_labels_edited_after_they_were_learned_are_refused():
    add("labels", "a\nb\nc\n")
    _, positions = read_labels("labels", {})
    Path("labels").write_text("a\nc\n")
    with pytest.raises(TransportError, match="--accept-label-loss"):
        read_labels("labels", positions)
    assert read_labels("labels", positions, accept_label_loss=True)[0] == [b"a", b"c"]


def test_inputs_take_turns():
    add("one", "a\n" * 5)
    add("two", "b\n")
    assert run(input=["one", "two"], batch_size=2) == list("aabaaa")


def test_from_latest_skips_only_what_was_there_at_the_first_start():
    add("in.log", "old\n")
    assert run(start="latest") == []
    add("in.log", "new\n")
    assert run(start="latest") == ["new"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("share", [0, 0.4, 1])
@pytest.mark.parametrize("write", range(4), ids=["journal", "output", "route", "dead letters"])
def test_a_crash_in_any_write_of_a_commit_answers_each_input_once(monkeypatch, write, share):
    def answer(source):
        if source.poll(0):
            source.commit([Outgoing(b"first"), Outgoing(b"second", destination="junk")], [Outgoing(b"third")])

    def dying_write(descriptor, data):
        if next(writes) == write:
            os.write(descriptor, data[: int(len(data) * share)])
            raise Killed
        os.write(descriptor, data)

    add("in.log", "a\nb\nc\n")
    add("out", "kept")
    writes, routed = iter(range(4)), settings(routes={"spam": "junk"})
    with open_transport(routed) as (_, source), monkeypatch.context() as patch:
        patch.setattr(journal, "write_durably", dying_write)
        with pytest.raises(Killed):
            answer(source)
    for _ in range(2):
        with open_transport(routed) as (_, source):
            answer(source)
    written = [Path(name).read_text() for name in ("out", "junk", "out.dead-letters")]
    assert written == ["kept\nfirst\n", "second\n", "third\n"]
    assert Path("out.dead-letters").stat().st_mode & 0o777 == 0o600


def test_an_output_that_was_rotated_gets_only_new_answers():
    add("in.log", "a\n")
    run()
    Path("out").rename("out.1")
    add("in.log", "b\n")
    run()
    assert Path("out").read_text() == "b\n"


def test_two_processes_cannot_share_an_output():
    add("in.log", "a\n")
    with open_transport(settings()), pytest.raises(TransportError, match="another process"):
        run()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"input": "nowhere"}, "no file nowhere"),
        ({"input": "."}, "Is a directory"),
        ({"input": "wide"}, "UTF-16"),
        ({"input": "packed"}, "compressed"),
        ({"output": "./in.log"}, "same file"),
        ({"output": "in.log/out"}, "not a folder"),
        ({"output": "."}, "is a folder"),
    ],
)
def test_a_wrong_name_is_explained_and_nothing_is_created(given, message):
    add("in.log", "a\n")
    Path("wide").write_text("a\n", "utf-16")
    Path("packed").write_bytes(gzip.compress(b"a\n"))
    with pytest.raises(TransportError, match=message):
        run(**given)
    assert len(list(Path().iterdir())) == 3


def test_what_is_published_can_be_fetched_from_an_input_only():
    add("in.log", "unfinished")
    add("private", "secret\n")
    assert publish(settings(), "in.log", [Outgoing(b"one"), Outgoing(b"two")]) == 2
    assert fetch(settings(), FileSource("in.log", 15)).value == b"two"
    wrong = [FileSource("in.log", offset) for offset in (-1, 12, 19, 10**30)]
    for source in [*wrong, FileSource("private", 0), TopicSource("in.log", 0, 0)]:
        with pytest.raises(TransportError):
            fetch(settings(), source)


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_writes_rotations_and_restarts_reads_each_line_once(seed):
    def rotate():
        for number in range(len(list(Path().glob("in.log.*"))), 0, -1):
            for ending in "", ".gz":
                if (file := Path(f"in.log.{number}{ending}")).exists():
                    file.rename(f"in.log.{number + 1}{ending}")
        chance.choice(ROTATIONS)()
        add("in.log", next(lines))

    chance, lines = random.Random(seed), (f"{number}\n" for number in range(1000))
    add("in.log", next(lines) if seed % 2 else "")
    run()
    for _ in range(12):
        with open_transport(settings(until_idle=False, batch_size=2)) as (_, source):
            for action in chance.choices(["write", "read", "rotate"], [3, 5, 1], k=8):
                if action == "write":
                    add("in.log", next(lines) + next(lines))
                elif action == "rotate":
                    rotate()
                elif records := source.poll(0.03):
                    source.commit([Outgoing(record.value) for record in records], [])
    run()
    assert Path("out").read_text().split() == [str(number) for number in range(int(next(lines)))]
