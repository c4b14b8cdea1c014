import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from stream_nb.errors import SnapshotError
from stream_nb.snapshots import NewerFormatError, Retention, SnapshotFolder, file, load_state, save_state

HOUR = 3600
DAY = 24 * HOUR
MONDAY = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def positions(path):
    return [entry.consumed for entry in SnapshotFolder(path).entries()]


def cut(path):
    path.write_bytes(path.read_bytes()[:-1])


def test_a_missing_or_empty_folder_has_no_model_and_is_not_created(tmp_path):
    for folder in SnapshotFolder(tmp_path), SnapshotFolder(tmp_path / "missing"):
        assert folder.newest() is None
        assert folder.newest_generation() is None
    assert list(tmp_path.iterdir()) == []


def test_a_file_does_not_pass_for_an_empty_folder(tmp_path, state_at):
    with pytest.raises(SnapshotError, match="not a folder"):
        SnapshotFolder(save_state(state_at(), tmp_path / "model")).newest()


def test_generation_then_position_decide_and_the_clock_does_not(tmp_path, state_at):
    folder = SnapshotFolder(tmp_path)
    for consumed, generation in (10, 2), (9, 2), (500, 1):
        folder.write(state_at(consumed, generation))
    assert folder.newest().header == state_at(10, 2).header
    assert folder.newest_generation() == 2


def test_a_damaged_snapshot_is_passed_over_loudly(tmp_path, state_at, caplog):
    folder = SnapshotFolder(tmp_path)
    sound, damaged = folder.write(state_at(1)), folder.write(state_at(2))
    cut(damaged)
    assert load_state(tmp_path).header.progress.consumed == 1
    assert damaged.name in caplog.text
    assert sound.name in caplog.text


def test_only_damaged_snapshots_never_make_an_empty_model(tmp_path, state_at):
    folder = SnapshotFolder(tmp_path)
    cut(folder.write(state_at(1)))
    link = folder.write(state_at(2))
    link.unlink()
    link.symlink_to("nowhere")
    with pytest.raises(SnapshotError, match="no sound snapshot among the 2"):
        folder.newest()


def test_a_newer_format_is_refused_and_neither_passed_over_nor_pruned(tmp_path, state_at, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(file, "FORMAT", 99)
        newer = SnapshotFolder(tmp_path).write(state_at(2))
    SnapshotFolder(tmp_path, Retention(max_bytes=0)).write(state_at(1))
    with pytest.raises(NewerFormatError, match=f"{newer.name} has snapshot format 99"):
        load_state(tmp_path)


def test_a_snapshot_pruned_while_being_opened_leads_to_its_successor(tmp_path, state_at):
    folder = SnapshotFolder(tmp_path, Retention(max_bytes=0))
    first = folder.write(state_at(1))

    def overtaken(name):
        if name == first.name:
            folder.write(state_at(2))
        return folder.storage.read(name)

    assert folder.open_newest(overtaken).header.progress.consumed == 2


def test_recent_hourly_daily_and_weekly_snapshots_are_kept(tmp_path, state_at):
    for hour in range(0, 21 * 24, 8):
        now = MONDAY + hour * HOUR
        folder = SnapshotFolder(
            tmp_path, Retention(recent=2, hourly=3, daily=3, weekly=3), lambda now=now: now
        )
        folder.write(state_at(hour))
    days_and_hours = [divmod(hour, 24) for hour in positions(tmp_path)]
    assert days_and_hours == [(20, 16), (20, 8), (20, 0), (19, 16), (18, 16), (13, 16), (6, 16)]


def test_the_size_cap_gives_up_recent_snapshots_before_yesterdays(tmp_path, state_at):
    size = SnapshotFolder(tmp_path, clock=lambda: MONDAY).write(state_at(1)).stat().st_size
    folder = SnapshotFolder(tmp_path, Retention(max_bytes=3 * size), lambda: MONDAY + DAY)
    for consumed in range(2, 8):
        folder.write(state_at(consumed))
    assert positions(tmp_path) == [7, 6, 1]


def test_a_lagging_worker_never_prunes_the_newest_sound_snapshot(tmp_path, state_at):
    folder = SnapshotFolder(tmp_path)
    folder.write(state_at(8))
    cut(folder.write(state_at(9)))
    SnapshotFolder(tmp_path, Retention(max_bytes=0)).write(state_at(1))
    assert positions(tmp_path) == [8, 1]


def test_other_peoples_files_are_neither_read_nor_pruned(tmp_path, state_at):
    folder = SnapshotFolder(tmp_path, Retention(max_bytes=0))
    others = [tmp_path / name for name in ("notes", "a.safetensors", folder.write(state_at(9)).name + ".bak")]
    for other in others:
        other.write_text("mine")
    newest = folder.write(state_at(10))
    assert set(tmp_path.iterdir()) == {newest, *others}
    assert folder.newest().header.progress.consumed == 10


def test_a_crashed_write_is_cleaned_up_and_one_in_progress_is_not(tmp_path, state_at):
    crashed, active = tmp_path / ".stream-nb-unfinished-a", tmp_path / ".stream-nb-unfinished-b"
    for unfinished in crashed, active:
        unfinished.mkdir()
        (unfinished / "snapshot").write_text("half")
    os.utime(crashed, (0, time.time() - DAY))
    SnapshotFolder(tmp_path).write(state_at())
    assert (crashed.exists(), active.exists()) == (False, True)


def test_saving_to_a_folder_starts_a_generation_that_outranks_all_others(tmp_path, state_at):
    SnapshotFolder(tmp_path).write(state_at(100, generation=3))
    save_state(state_at(5), tmp_path)
    assert load_state(tmp_path).header == state_at(5, generation=4).header


def test_simultaneous_new_generations_build_on_each_other(tmp_path, state_at):
    def add_label(label):
        folder = SnapshotFolder(tmp_path)
        with folder.new_generation() as write:
            state = folder.newest()
            write(state_at(labels=[*(state.header.labels if state else []), label]))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_label, range(8)))
    header = load_state(tmp_path).header
    assert (sorted(header.labels), header.progress.generation) == (list(range(8)), 8)
