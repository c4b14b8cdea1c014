import json
from pathlib import Path

import pytest

from stream_nb import StreamNB
from stream_nb.snapshots import SnapshotFolder


def newest():
    return SnapshotFolder("model").entries()[0].name


def spoil(desk):
    """Add good labels, bad ones and good ones again. Return the bad range."""
    desk.teach("parcel", "post", 2)
    first = Path("labels").stat().st_size
    desk.teach(desk.spam, "ham", 30)
    desk.add("labels", "not even JSON")
    last = Path("labels").stat().st_size - 1
    desk.teach("parcel", "post", 3)
    return f"{first}-{last}"


@pytest.fixture
def good(desk):
    desk.run()
    return newest()


def test_a_running_worker_adopts_a_restore_and_skips_only_the_bad_range(desk, good):
    expected = StreamNB.load("model").partial_fit(["parcel"] * 5, ["post"] * 5)
    with desk.running(batch_size=7) as service:
        bad = spoil(desk)
        desk.wait(lambda: service.counters.labels == 35)
        desk.command(f"snapshot restore {good} --model model --skip labels:{bad}")
        desk.wait(lambda: service.model.progress.generation == 1)
        assert desk.table(service.model) == desk.table(expected)
    assert len(desk.read("out.dead-letters")) == 1
    assert f"labels:{bad}" in desk.command("snapshot show --model model")


def test_a_skip_holds_across_rotation_and_not_for_a_later_file_that_starts_alike(desk, good):
    bad = spoil(desk)
    desk.run()
    Path("labels").rename("labels.1")
    desk.teach(desk.spam, "spam", 100)
    desk.command(f"snapshot restore {good} --model model --skip labels.1:{bad}")
    desk.run()
    assert desk.counts() == {"ham": 10, "post": 5, "spam": 110}


def test_a_second_restore_keeps_the_first_skip_unless_told_to_relearn(desk, good):
    for flags, ham in (f"--skip labels:{spoil(desk)}", 10), ("", 10), ("--relearn", 40):
        saved = Path("model", good).read_bytes()
        desk.command(f"snapshot restore {good} --model model {flags}")
        desk.run()
        assert desk.counts() == {"ham": ham, "post": 5, "spam": 10}
        Path("model", good).write_bytes(saved)


def test_skip_to_passes_over_everything_between_two_snapshots(desk, good):
    spoil(desk)
    desk.run()
    desk.command(f"snapshot restore model/{good} --model model --skip-to {newest()}")
    desk.teach(desk.ham, "ham", 1)
    desk.run()
    assert desk.counts() == {"ham": 11, "spam": 10}
    desk.command(f"snapshot restore {good} --model model")
    desk.run()
    assert desk.counts() == {"ham": 11, "spam": 10}


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--skip labels:5-50", "restore an earlier one"),
        ("--skip labels:2000-999999", "past the end"),
        ("--skip other:1-2", "no labels from other"),
        ("--skip labels:9-1", "is not TOPIC/PARTITION"),
        ("--skip-to nothing", "no snapshot nothing"),
    ],
)
def test_a_wrong_restore_changes_nothing(desk, good, flags, reason):
    assert reason in desk.command(f"snapshot restore {good} --model model {flags}", status=1)
    assert newest() == good


def test_a_merge_equals_one_model_trained_on_everything(desk):
    desk.add("a.jsonl", *({"text": text, "label": "ham"} for text in ("ok", "ok", "b", "c", "d")))
    desk.add("b.jsonl", *({"text": text, "label": "ham"} for text in ("ok", "ok", "e", "f", "g")))
    for line in "a.jsonl --model a", "b.jsonl --model b", "a.jsonl b.jsonl --model both":
        desk.command(f"train {line}")
    desk.run()
    desk.command("snapshot merge a b --model model")
    desk.run()
    assert desk.table() == desk.table(desk.run(model="both").model)
    assert "the same 5 messages" in desk.command("snapshot merge a --model model", status=1)


def test_a_merge_refuses_other_settings_and_shared_labels(desk, good):
    desk.run(model="twin")
    StreamNB(scoring="complement").save("other/")
    for name, ids in ("a", [1, 2, 3]), ("b", [3, 4, 5]):
        StreamNB().partial_fit(["text"] * 3, ["ham"] * 3, ids=ids).save(f"{name}/")
    for sources, reason in {
        "twin": "both models learned labels from",
        "other": "cannot merge other: the other model has scoring",
        "a b": "cannot merge b: both models learned the same",
        "./model": "named twice",
    }.items():
        assert reason in desk.command(f"snapshot merge {sources} --model model", status=1)
    assert newest() == good


def test_show_and_export_read_a_snapshot(desk, good):
    telling = json.loads(desk.command("snapshot show --model model --json --top 20"))["telling_tokens"]
    assert "cash" in [each["token"] for each in telling["spam"]]
    assert "cash" not in [each["token"] for each in telling["ham"]]
    desk.command(f"snapshot export counts.jsonl --model model --snapshot {good}")
    assert ("cash", "spam") in {(row["token"], row["label"]) for row in desk.read("counts.jsonl")}
