import json
import uuid
from pathlib import Path

import pytest

from devtools.broker_topics import Topics
from stream_nb.errors import SnapshotError


def test_a_label_is_on_disk_when_answered_and_outlasts_a_restart(taught):
    written = taught.post("/v1/labels", {"text": "cheap pills", "label": " SPAM"})
    assert written["label"] == "spam"
    assert taught.read("labels")[-1].items() >= {"id": written["id"], "text": "cheap pills"}.items()
    taught.stop()
    assert taught.start(model="another").counts() == {"ham": 10, "spam": 11}


def test_a_label_by_source_is_written_in_full_and_counts_once(taught):
    _, prediction = taught.score({"text": "first"}, {"text": "cheap pills"})
    for label in "ham", "spam", "spam":
        taught.post("/v1/labels", {"source": prediction["source"], "label": label})
    assert taught.read("labels")[-1]["text"] == "cheap pills"
    taught.wait(lambda: taught.service.counters.labels == 23)
    assert taught.counts() == {"ham": 10, "spam": 11}
    taught.post("/v1/labels", {"source": prediction["source"], "retract": True})
    taught.wait_for_counts({"ham": 10, "spam": 10})


def test_a_source_must_be_a_record_of_an_input_and_have_the_given_id(taught):
    taught.score({"id": "m1", "text": "hello"})
    for source, extra, status, cause in [
        ({"file": "labels", "offset": 0}, {}, 404, "not one of this service's inputs"),
        ({"topic": "in", "partition": 0, "offset": 0}, {}, 404, "not one of this service's inputs"),
        ({"file": "in", "offset": 3}, {}, 404, "no record starts"),
        ({"file": "in", "offset": 0}, {"id": "m2"}, 409, "another id"),
    ]:
        assert cause in taught.post("/v1/labels", {"source": source, "label": "ham"} | extra, status)["error"]
    taught.post("/v1/labels", [{"source": {"file": "in", "offset": 0}, "label": "ham"}] * 101, 413)
    assert len(taught.read("labels")) == 20


def test_one_bad_label_keeps_its_whole_list_out(site):
    site.start(allowed_labels=["spam", "ham"])
    refusal = site.post("/v1/labels", [{"text": "a", "label": "ham"}, {"text": "b", "label": "spma"}], 422)
    assert refusal["error"] == "event 1: the label is not one of allowed_labels"
    assert site.read("labels") == []


def test_a_posted_label_is_learned_beside_those_with_other_fields(site):
    site.add("labels", {"mail": {"body": "hello"}, "verdict": "ham"})
    site.start(text_field="mail.body", label_field="verdict")
    site.post("/v1/labels", {"text": "prize", "label": "spam"})
    site.wait_for_counts({"ham": 1, "spam": 1})


def test_a_posted_label_may_have_the_form_of_the_label_stream(site):
    site.start(text_field="mail.body", label_field="verdict")
    site.post("/v1/labels", {"mail": {"body": "prize"}, "text": "-", "label": "decoy", "verdict": "spam"})
    assert site.read("labels")[0].items() >= {"text": "prize", "label": "spam"}.items()


@pytest.mark.parametrize("path", ["/v1/labels", "/v1/classify"])
@pytest.mark.parametrize("form", ["%s", "[%s]"])
def test_a_cut_emoji_and_nan_are_accepted(taught, path, form):
    event = json.dumps({"text": f"{taught.spam} \ud83d", "label": "spam", "score": float("nan")})
    assert '"label":"spam"' in taught.client.post(path, content=form % event).raise_for_status().text


def test_a_source_that_holds_several_messages_needs_the_id_of_one(taught):
    taught.add("in", [{"id": 1, "text": "first"}, {"id": 2, "text": "second"}])
    label = {"source": {"file": "in", "offset": 0}, "label": "ham"}
    assert "several messages" in taught.post("/v1/labels", label, 409)["error"]
    taught.post("/v1/labels", label | {"id": 2})
    assert taught.read("labels")[-1]["text"] == "second"


def test_a_new_model_with_no_label_file_keeps_labels_in_its_folder(site):
    alone = {"labels": None, "input": (), "output": None}
    site.start(**alone).post("/v1/labels", {"text": "prize", "label": "spam"})
    site.stop()
    assert site.start(**alone).counts() == {"spam": 1}
    assert len(site.read("model/labels.jsonl")) == 1


def test_input_is_not_spent_on_a_misspelt_model(site):
    site.add("in", {"text": "hello"})
    with pytest.raises(SnapshotError, match="no model in"):
        site.start(labels=None, model="modle")
    assert not Path("out").exists()


def test_a_raw_mail_is_told_how_to_travel_as_a_label(taught):
    raw = {"Content-Type": "message/rfc822"}
    refusal = taught.client.post("/v1/labels", content=b"Subject: hi\n\nhello", headers=raw)
    assert refusal.status_code == 415
    assert "text_base64" in refusal.json()["error"]


@pytest.mark.parametrize("mistake", ["spam", "ham"])
def test_undo_restores_the_label_that_a_review_replaced(taught, mistake):
    taught.post("/v1/labels", {"id": 7, "text": "free lunch", "label": "ham"})
    taught.score({"id": 7, "text": "free lunch"})
    taught.wait(lambda: taught.get("/v1/review")["waiting"])
    path = f"/v1/review/{taught.get('/v1/review')['messages'][0]['key']}"
    taught.post(path, {"retract": True}, 409)
    for _ in range(2):
        taught.post(path, {"label": mistake})
        assert taught.post(path, {"retract": True})["label"] == "ham"
    taught.wait(lambda: taught.service.counters.labels == 25)
    assert taught.counts() == {"ham": 11, "spam": 10}
    assert taught.get("/v1/review")["waiting"] == 1


def test_a_worker_that_follows_the_snapshots_of_another_takes_no_label(taught):
    taught.stop()
    taught.start(labels=None)
    assert "give it --labels" in taught.post("/v1/labels", {"text": "a", "label": "ham"}, 409)["error"]
    assert not Path("model/labels.jsonl").exists()


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_on_kafka_a_model_is_taught_from_waiting_input_and_by_source(site, broker, client):
    topics, name = Topics(broker.address), uuid.uuid4().hex[:8]
    names = {role: f"{name}-{role}" for role in ("labels", "input", "output")}
    topics.create(names["labels"], 2, {"max.message.bytes": "100000"})
    topics.create(names["input"], 2)
    texts = [f"{text} {letter}" for text in (site.spam, site.ham) for letter in "abcde"]
    topics.write(names["input"], [text.encode() for text in texts], range(2))
    site.start(**names, bootstrap=broker.address, client=client, connect_seconds=30, input_format="raw")

    site.wait(lambda: site.get("/v1/review")["waiting"] == 10)
    for message in site.get("/v1/review")["messages"]:
        label = "spam" if site.spam in message["excerpt"] else "ham"
        site.post(f"/v1/review/{message['key']}", {"label": label})
    site.wait(lambda: site.metric("predictions_total") == 10)
    predictions = [json.loads(value) for value in topics.values(names["output"])]
    assert sorted(each["label"] for each in predictions) == ["ham"] * 5 + ["spam"] * 5

    source = {"topic": names["input"], "partition": 1, "offset": 0}
    assert source in [each["source"] for each in predictions]
    site.post("/v1/labels", {"source": source, "label": "ham"})
    written = [json.loads(value) for value in topics.values(names["labels"])]
    assert [each["label"] for each in written if each["text"] == texts[1]] == ["spam", "ham"]
    site.wait_for_counts({"ham": 6, "spam": 4})
    site.post("/v1/labels", {"source": source | {"offset": 99}, "label": "ham"}, 404)
    site.post("/v1/labels", {"text": "a" * 200_000, "label": "ham"}, 413)
    site.wait(lambda: site.metric("lag_records", stream="input") == 0)
    assert site.metric("prediction_delay_seconds_count") > 0
