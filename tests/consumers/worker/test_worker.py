import logging
from pathlib import Path

import pytest

from consumers.transports.files.streams import FileInput
from consumers.worker.bad_records import BadStreamError
from stream_nb import StreamNB
from stream_nb.errors import SettingsError, SnapshotError, StreamNBError
from stream_nb.snapshots import SnapshotFolder


def test_labels_are_caught_up_first_and_a_second_run_adds_nothing(desk):
    desk.add("in", {"id": 1, "text": desk.spam}, {"id": "b", "text": desk.ham})
    for _ in range(2):
        desk.run(batch_size=3)
        assert [(p["id"], p["label"]) for p in desk.read("out")] == [(1, "spam"), ("b", "ham")]
        assert desk.counts() == {"ham": 10, "spam": 10}
        assert len(SnapshotFolder("model").entries()) == 1
    assert desk.read("out")[0]["source"] == {"file": "in", "offset": 0}
    assert desk.read("out")[0]["model"] == StreamNB.load("model").version
    assert "cash" not in Path("out").read_text()


def test_corrections_retractions_and_rules_reach_the_model(desk):
    def label(id, label, **more):
        return {"id": id, "text": f"message {id}", "label": label} | more

    desk.add("labels", label(1, "spam"), label(1, "ham"), label(1, "ham"))
    desk.add("labels", label(2, "ham"), label(2, "spam", automatic=True))
    desk.add("labels", label(3, "ham", timestamp=200), label(3, "spam", timestamp=100))
    desk.add("labels", label(4, "spam"), label(4, None, retract=True))
    desk.run()
    assert desk.counts() == {"ham": 13, "spam": 10}


def test_a_correction_in_a_rotated_file_outranks_the_older_label(desk):
    desk.add("labels", {"id": 1, "text": "hello", "label": "spam"})
    desk.run()
    Path("labels").rename("labels.1")
    desk.add("labels", {"id": 1, "text": "hello", "label": "ham"})
    desk.run()
    assert desk.counts() == {"ham": 11, "spam": 10}


def test_events_join_the_classes_of_a_model_trained_in_python(desk):
    model = StreamNB()
    model.partial_fit([desk.spam, desk.ham], ["Spam", "Ham"])
    model.save("model/")
    desk.run()
    assert desk.counts() == {"Ham": 11, "Spam": 11}


def test_bad_records_are_dead_lettered_and_spoil_nothing(desk, caplog):
    desk.add("labels", {"text": "x", "label": "secret words"}, "secret", {"text": desk.ham, "label": "Ham"})
    desk.add("in", {"text": desk.spam}, '{"text": "secret', {"text": desk.ham}, "secret" * 200)
    with caplog.at_level(logging.DEBUG):
        service = desk.run(classifier={"max_classes": 2}, max_line_bytes=1024)
    assert desk.counts() == {"ham": 11, "spam": 10}
    assert [p["label"] for p in desk.read("out")] == ["spam", "ham"]
    letters = desk.read("out.dead-letters")
    assert sorted((letter["stream"], letter["cause"]) for letter in letters) == sorted(
        service.counters.dead_letters
    )
    assert sorted(letter["cause"] for letter in letters) == ["malformed", "malformed", "refused", "too_large"]
    assert "out.dead-letters" in caplog.text
    assert "secret" not in caplog.text + "".join(letter["reason"] for letter in letters)


def test_a_wrong_field_name_stops_the_run_before_the_input_is_spent(desk):
    desk.add("in", *[{"body": desk.spam}] * 30)
    with pytest.raises(BadStreamError, match=r"in@0: no value for 'text' \(the record has body\)"):
        desk.run()
    desk.run(text_field="body")
    assert (len(desk.read("out")), desk.read("out.dead-letters")) == (30, [])
    assert desk.counts() == {"ham": 10, "spam": 10}


def test_texts_mistaken_for_labels_stop_the_run_and_leave_no_classes(desk):
    desk.add("swapped", *[{"text": "spam", "label": f"message {n}"} for n in range(200)])
    with pytest.raises(BadStreamError, match="class"):
        desk.run(labels="swapped", classifier={"max_classes": 5})
    assert SnapshotFolder("model").entries() == []


@pytest.mark.parametrize(("good", "given"), [(0, {"accept_bad_records": True}), (1000, {"batch_size": 50})])
def test_bad_records_pass_when_accepted_or_as_a_burst_in_a_sound_stream(desk, good, given):
    desk.add("in", *[{"text": "x"}] * good, *["bad"] * 200)
    desk.run(**given)
    assert len(desk.read("out.dead-letters")) == 200


@pytest.mark.parametrize("bad", ["not JSON", {"text": "x", "label": "one too many"}])
def test_a_few_bad_labels_at_a_restart_are_dead_lettered(desk, bad):
    desk.run(classifier={"max_classes": 2})
    desk.add("labels", *[bad] * 20)
    desk.add("in", {"text": desk.spam})
    desk.run()
    assert (len(desk.read("out")), len(desk.read("out.dead-letters"))) == (1, 20)
    desk.teach(desk.ham, "ham", 1)
    desk.run()
    assert desk.counts() == {"ham": 11, "spam": 10}


def test_a_wrong_label_field_stops_learning_but_not_scoring(desk, caplog):
    desk.run()
    desk.teach(desk.ham, "ham", 20)
    with desk.running(label_field="class"):
        assert desk.ask(desk.spam)["label"] == "spam"
    assert "learning has stopped, and scoring goes on: 20 of the last 20" in caplog.text
    desk.add("in", {"text": desk.ham})
    with pytest.raises(BadStreamError, match="label_field"):
        desk.run(label_field="class")
    assert (len(desk.read("out")), desk.read("out.dead-letters")) == (2, [])
    desk.run()
    assert desk.counts() == {"ham": 30, "spam": 10}


def test_a_flood_of_bad_labels_leaves_no_trace_in_the_model_that_scores_on(desk):
    with desk.running(classifier={"max_classes": 5}) as service:
        before = service.model
        desk.add("swapped", *[{"text": "spam", "label": f"message {n}"} for n in range(500)])
        Path("swapped").write_text(Path("labels").read_text() + Path("swapped").read_text())
        Path("swapped").replace("labels")
        desk.wait(lambda: service.model is not before)
        assert desk.ask(desk.spam)["label"] == "spam"
        assert desk.counts(service.model) == {"ham": 10, "spam": 10}
    assert desk.counts() == {"ham": 10, "spam": 10}


def test_predictions_are_routed_and_carry_the_chosen_fields(desk):
    desk.add("in", *({"text": text, "host": {"name": "a"}} for text in (desk.spam, desk.ham, "zzzz")))
    routes, classifier = {"Spam": "junk", "unsure": "review"}, {"threshold": 0.6}
    desk.run(routes=routes, carry="host.name", classifier=classifier)
    (junk,), (out,), (review,) = map(desk.read, ("junk", "out", "review"))
    assert (junk["label"], out["label"], review["status"]) == ("spam", "ham", "unsure")
    assert junk["fields"] == {"host.name": "a"}


def test_a_stack_trace_is_one_event_when_the_snapshot_says_that_the_kind_is_log(desk):
    desk.run(input=(), output=None, classifier={"kind": "log"})
    desk.add("in", "ERROR failed", "java.io.IOException: closed", "\tat a.B.c(B.java:1)", "INFO fine")
    desk.run(labels=None, input_format="raw")
    assert [p["source"]["offset"] for p in desk.read("out")] == [0, 61]


def test_files_answer_not_ready(desk):
    desk.add("none")
    desk.add("in", {"text": "x"})
    desk.run(labels="none")
    assert [(p["label"], p["status"]) for p in desk.read("out")] == [(None, "not_ready")]


def test_input_that_waits_for_the_model_is_not_spent(desk, monkeypatch):
    monkeypatch.setattr(FileInput, "waits_for_model", True)
    desk.add("none")
    desk.add("in", {"text": desk.spam})
    with pytest.raises(StreamNBError, match="left unread"):
        desk.run(labels="none")
    desk.run()
    assert [p["label"] for p in desk.read("out")] == ["spam"]


def test_a_mistake_in_the_model_spends_no_input(desk):
    desk.add("in", {"text": "x"})
    with pytest.raises(SnapshotError, match="no model in"):
        desk.run(labels=None)
    desk.run(input=(), output=None)
    with pytest.raises(SettingsError, match="kind"):
        desk.run(classifier={"kind": "mail"})
    assert desk.read("out") == []


def test_a_label_counts_for_the_next_message(desk):
    with desk.running():
        desk.teach("parcel delivery tracking", "post")
        assert desk.ask("parcel delivery tracking")["label"] == "post"


def test_a_flood_of_labels_does_not_starve_scoring(desk):
    with desk.running(batch_size=1) as service:
        desk.teach(desk.ham, "ham", 200_000)
        desk.wait(lambda: service.counters.labels > 20)
        assert desk.ask(desk.spam)["label"] == "spam"
        assert service.counters.labels < 200_000
