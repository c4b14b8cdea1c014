import json
import threading
from pathlib import Path

import pytest

from consumers.configuration import load_settings
from consumers.settings import WorkerSettings
from consumers.worker.worker import Worker
from stream_nb import StreamNB
from stream_nb.settings import check_settings
from stream_nb.snapshots import SnapshotFolder

DAY = 86_400


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def test_corrections_hold_across_restarts(desk):
    def label(id, label, **more):
        return {"id": id, "text": f"message {word(id)}", "label": label} | more

    desk.run()
    expected = StreamNB.load("model").partial_fit(["message b", "message c"], ["ham", "ham"])
    rule = label(2, "spam", automatic=True)
    for events in (
        [label(1, "spam"), rule, label(3, "spam")],
        [label(1, "ham"), label(2, "ham"), label(3, None, retract=True)],
        [label(1, "ham"), label(1, "ham"), rule],
    ):
        desk.add("labels", *events)
        desk.run()
    assert desk.table() == desk.table(expected)


def test_the_memory_cap_holds_across_a_restart_and_learning_goes_on(desk):
    evicted = [0]
    for start, given in (0, {"max_memory": "1MB"}), (40_000, {}):
        flood = range(start, start + 40_000)
        desk.add("labels", *({"id": n, "text": word(n), "label": ("ham", "spam")[n % 2]} for n in flood))
        desk.teach(f"parcel number{word(start)}", f"post {start}")
        desk.add("in", {"text": desk.spam}, {"text": f"number{word(start)}"})
        usage = desk.run(classifier=given | {"priors": "uniform"}).model.usage()
        assert usage.memory <= 10**6
        assert usage.evicted_tokens > evicted[-1]
        evicted.append(usage.evicted_tokens)
    assert [p["label"] for p in desk.read("out")] == ["spam", "post 0", "spam", "post 40000"]


def test_ageing_follows_event_time_live_and_in_a_replay(desk):
    for day, label, count in (0, "spam", 64), (10, "ham", 16):
        desk.add("aged", *[{"text": "offer", "label": label, "timestamp": 1.6e9 + day * DAY}] * count)
        desk.run(labels="aged", classifier={} if day else {"half_life": "10d"})
    assert desk.counts() == pytest.approx({"ham": 16, "spam": 32}, rel=1e-3)
    replayed = desk.run(labels="aged", model="replayed", batch_size=7, classifier={"half_life": "10d"})
    assert desk.table() == desk.table(replayed.model)


def test_only_new_messages_count_towards_recent_accuracy(desk):
    def label(id, text, label, **more):
        return {"id": id, "text": f"{text} {word(id)}", "label": label} | more

    desk.add("labels", label(1, desk.spam, "spam"), label(2, desk.ham, "ham"))
    before = desk.run().counters.drift.confusion
    desk.add("labels", label(1, desk.spam, "spam"), label(1, desk.spam, "ham"))
    desk.add("labels", label(2, desk.ham, None, retract=True))
    desk.add("labels", *[label(3, desk.ham, "ham") | {"id": None}] * 3, *[label(4, desk.spam, "ham")] * 3)
    recent = desk.run().counters.drift
    assert recent.confusion - before == {("ham", "ham"): 1, ("ham", "spam"): 1}
    assert recent.accuracy == 1 - 1 / recent.messages


def test_the_watches_survive_a_restart_and_not_a_new_generation(desk):
    desk.add("labels", *({"text": f"{desk.ham} {word(n)}", "label": "ham"} for n in range(30)))
    recent = desk.run().counters.drift
    assert recent.messages > 30
    assert desk.run().counters.drift == recent
    desk.command(f"snapshot restore {SnapshotFolder('model').entries()[0].name} --model model")
    assert desk.run().counters.drift.messages == 0


def test_only_the_end_of_a_backlog_is_scored(desk):
    desk.add("labels", *({"text": f"{desk.ham} {word(n)}", "label": "ham"} for n in range(2980)))
    assert 0 < desk.run(batch_size=100).counters.drift.messages <= 100


def test_a_drop_in_accuracy_and_silence_are_logged(desk, caplog):
    with desk.running(label_silence_seconds=0.05) as service:
        for text, numbers in (desk.ham, range(380)), (desk.spam, range(380, 460)):
            for number in numbers:
                label = "ham" if text == desk.ham else word(number)
                desk.add("labels", {"text": f"{text} {word(number)}", "label": label})
        desk.wait(lambda: service.counters.drift.dropped and service.counters.drift.labels_stopped)
    assert "accuracy on the labelled messages has dropped" in caplog.text
    assert "labels have stopped arriving" in caplog.text


def test_with_http_a_worker_needs_no_stream_and_waits_for_a_model(desk):
    service = Worker(WorkerSettings(model="model", http="127.0.0.1:0"))
    (thread := threading.Thread(target=service.run)).start()
    try:
        desk.wait(lambda: service.counters.looped_at)
        assert not service.ready
        desk.run()
        desk.wait(lambda: service.ready)
    finally:
        service.stop.set()
        thread.join()


@pytest.mark.parametrize("setting", ["priors", "threshold"])
def test_a_label_that_a_table_of_settings_does_not_name_may_arrive(desk, setting):
    with desk.running(classifier={setting: {"spam": 0.6, "ham": 0.4, "unborn": 0.5}}):
        desk.teach("your parcel has shipped", "post")
        assert desk.ask("your parcel has shipped")["label"] == "post"
    desk.add("in", {"text": "your parcel has shipped"})
    desk.run()
    assert desk.read("out")[1]["probabilities"] == desk.read("out")[0]["probabilities"]


def test_a_number_may_be_set_as_a_string(desk, monkeypatch):
    Path("a.toml").write_text('threshold = "0.9"\nmin_examples = "3"\n[priors]\nspam = "0.5"\n')
    desk.command("run --config a.toml --labels labels --model model --until-idle")
    settings = StreamNB.load("model").settings
    assert (settings.threshold, settings.min_examples, settings.priors) == (0.9, 3, {"spam": 0.5})
    for written in "0.8", '"0.8"':
        monkeypatch.setenv("STREAM_NB_THRESHOLD", written)
        assert check_settings(load_settings().classifier).threshold == 0.8


def test_train_and_evaluate_age_by_a_tables_timestamps(desk, monkeypatch):
    rows = ["offer,spam,2020-01-01"] * 64 + ["offer,ham,2020-01-11", "x,post,2020-01-11"] * 8
    Path("a.csv").write_text("\n".join(["text,label,timestamp", *rows]))
    Path("b.csv").write_text("text,label,timestamp\noffer,ham,last week\n")
    desk.command("train b.csv --model ageless")
    monkeypatch.setenv("STREAM_NB_HALF_LIFE", "2d")
    desk.command("train a.csv --model model")
    assert desk.counts()["spam"] == pytest.approx(2, rel=1e-3)
    assert "b.csv, line 2: the timestamp" in desk.command("train b.csv --model model", status=1)
    Path("b.csv").write_text("text,label\noffer,ham\n")
    monkeypatch.setenv("STREAM_NB_SCORING", "multinomial")
    for half_life, accuracy in ("2d", 1), ("200d", 0):
        monkeypatch.setenv("STREAM_NB_HALF_LIFE", half_life)
        assert json.loads(desk.command("evaluate a.csv --test b.csv --json"))["accuracy"] == accuracy
