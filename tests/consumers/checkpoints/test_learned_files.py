import gzip
import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from consumers.cli import train as train_module
from consumers.transports.interface import TransportError
from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.state import Position

FILE = Path("lab.jsonl")


def events(start, stop):
    """Every fifth says "ok"."""
    return [{"text": f"message {n}" if n % 5 else "ok", "label": "ab"[n % 2]} for n in range(start, stop)]


@pytest.fixture
def lab(desk, monkeypatch):
    class Lab:
        count = 0

        def add(self, count):
            desk.add(FILE, *events(self.count, self.count + count))
            self.count += count

        def train(self, name=FILE, status=0):
            return desk.command(f"train {name} --model model", status)

        def run(self, **given):
            return desk.run(**{"labels": str(FILE), "batch_size": 7} | given)

        def check(self):
            texts, labels = zip(*(event.values() for event in events(0, self.count)), strict=True)
            assert desk.table() == desk.table(StreamNB().partial_fit(texts, labels))

    monkeypatch.setattr("consumers.transports.files.follower.SETTLE_SECONDS", 0.05)
    return Lab()


@pytest.mark.parametrize("order", ["train run train run", "run train train run", "run train run run train"])
@pytest.mark.parametrize("more", [0, 3])
def test_train_and_run_count_each_line_of_a_growing_file_once(lab, order, more):
    lab.add(30)
    for step in order.split():
        lab.add(more)
        getattr(lab, step)()
        lab.check()


def test_a_copy_and_a_rotated_archive_are_recognised(lab):
    lab.add(8)
    lab.train(shutil.copy(FILE, "copy.jsonl"))
    lab.add(8)
    lab.run()
    FILE.rename("lab.jsonl.1")
    lab.add(4)
    lab.train()
    lab.run()
    Path("old.jsonl.gz").write_bytes(gzip.compress(Path("lab.jsonl.1").read_bytes()))
    assert "20 had been learned before" in lab.train(f"old.jsonl.gz {FILE}")
    lab.check()


def test_another_file_with_some_of_the_same_texts_counts_in_full(desk, lab):
    lab.add(30)
    lab.train()
    desk.add("other", *events(0, 3), *events(100, 102), *events(3, 8))
    lab.run(labels="other")
    assert sum(desk.counts().values()) == 40


def test_lines_that_a_worker_learns_while_train_reads_them_count_once(desk, lab, monkeypatch):
    def with_more_lines(classifier):
        if lab.count == 10:
            lab.add(5)
            desk.wait(lambda: service.counters.labels == 15)
        return examples(classifier)

    examples = train_module._examples
    monkeypatch.setattr(train_module, "_examples", with_more_lines)
    lab.add(10)
    with desk.running(labels=str(FILE)) as service:
        lab.train()
        lab.add(2)
        desk.wait(lambda: service.counters.labels == 17)
    lab.check()


def forget_what_the_first_release_did_not_store():
    model = StreamNB.load("model")
    positions = {
        key: Position(at.offset, at.identity.partition(";")[0])
        for key, at in model.progress.positions.items()
    }
    model.progress = replace(model.progress, files=(), positions=positions)
    model.save("model/")


@pytest.mark.parametrize("count", [4, 60])
@pytest.mark.parametrize("order", ["train run", "run train"])
def test_a_model_of_the_first_release_knows_its_file(lab, order, count):
    first, second = (getattr(lab, step) for step in order.split())
    lab.add(count)
    first()
    forget_what_the_first_release_did_not_store()
    lab.add(6)
    second()
    lab.check()


EDITS = {
    "same length": lambda text: text.replace("ok", "no", 1),
    "longer": lambda text: text.replace("ok", "all right", 1),
    "deleted": lambda text: text.partition("\n")[2],
    "inserted": lambda text: json.dumps({"text": "new", "label": "a"}) + "\n" + text,
    "renamed class": lambda text: text.replace('"a"', '"spam"'),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("count", [6, 60])
def test_an_edit_of_the_first_line_is_refused_like_any_other(lab, edit, count):
    lab.add(count)
    lab.run()
    FILE.write_text(EDITS[edit](FILE.read_text()))
    with pytest.raises(TransportError, match=r"lab\.jsonl has changed"):
        lab.run()
    assert "would count twice" in lab.train(status=1)
    lab.check()


def test_an_edit_is_noticed_in_a_model_of_the_first_release(lab):
    lab.add(60)
    lab.run()
    forget_what_the_first_release_did_not_store()
    FILE.write_text(EDITS["longer"](FILE.read_text()))
    with pytest.raises(TransportError, match="has changed"):
        lab.run()


def test_an_editors_backup_is_not_taken_for_a_rotation(lab):
    lab.add(6)
    lab.run()
    shutil.copy(FILE.rename("lab.jsonl.bak"), FILE)
    lab.add(1)
    lab.run()
    lab.check()
    FILE.write_text(EDITS["longer"](FILE.rename("lab.jsonl.bak").read_text()))
    with pytest.raises(TransportError, match="has changed"):
        lab.run()


def test_a_file_edited_after_train_must_be_trained_again(desk, lab):
    lab.add(30)
    lab.train()
    FILE.write_text(EDITS["inserted"](FILE.read_text()))
    with pytest.raises(InputError, match="Train on it again"):
        lab.run()
    lab.train()
    lab.run()
    assert sum(desk.counts().values()) == 31


def test_an_earlier_copy_of_a_workers_file_adds_nothing(lab):
    lab.add(4)
    shutil.copy(FILE, "copy.jsonl")
    lab.add(30)
    lab.run()
    lab.train("copy.jsonl")
    lab.check()


def test_train_refuses_a_workers_file_without_its_last_lines(desk, lab):
    desk.add(FILE, *events(1, 40))
    lab.run()
    FILE.write_text("".join(FILE.read_text().splitlines(keepends=True)[:20]))
    assert "would count twice" in lab.train(status=1)
    assert sum(desk.counts().values()) == 39


def test_a_rotated_file_that_starts_with_the_same_repeated_line_is_new(desk, lab):
    lab.add(30)
    lab.run()
    FILE.rename("lab.jsonl.1")
    lab.add(30)
    lab.train()
    lab.check()


def test_other_labels_for_the_texts_of_a_table_are_learned(desk, lab):
    Path("table.csv").write_text("text,label\n" + "".join(f"{e['text']},c\n" for e in events(0, 60)))
    lab.train("table.csv")
    lab.add(40)
    lab.run()
    assert desk.counts() == {"a": 20, "b": 20, "c": 60}


def test_a_later_correction_does_not_hide_what_train_learned(desk, lab):
    lab.add(60)
    lab.train()
    desk.add("fix.jsonl", {"text": "message 7", "label": "a"})
    lab.train("fix.jsonl")
    forget_what_the_first_release_did_not_store()
    lab.run()
    assert desk.counts() == {"a": 31, "b": 29}
