import base64
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from consumers.web import endpoints
from consumers.web.bodies import MAX_BODY_BYTES, MAX_EVENTS
from consumers.worker.learner import Learner
from stream_nb import StreamNB

MAIL = b"From: a@example.com\r\nSubject: =?latin-1?q?caf=E9_prize?=\r\n\r\nwin free cash \xff\r\n"


def test_a_prediction_is_the_one_that_the_stream_gives(taught):
    events = [{"id": "m1", "text": "free cash"}, {"id": 2, "text": "lunch tomorrow"}]
    streamed = [{k: v for k, v in each.items() if k != "source"} for each in taught.score(*events)]
    assert [each["label"] for each in streamed] == ["spam", "ham"]
    assert taught.post("/v1/classify", events) == streamed
    assert taught.post("/v1/classify", events[0]) == streamed[0]
    assert taught.post("/v1/classify", []) == []


def test_requests_that_arrive_together_each_get_their_own_answer(taught):
    events = [{"id": number, "text": (taught.spam, taught.ham)[number % 2]} for number in range(100)]
    with ThreadPoolExecutor(10) as threads:
        answers = list(threads.map(lambda event: taught.post("/v1/classify", event), events))
    assert [(each["id"], each["label"]) for each in answers] == list(enumerate(["spam", "ham"] * 50))


def test_a_raw_mail_is_scored_as_its_base64_twin_and_explained_decoded(site):
    site.teach().start(classifier={"kind": "mail"})
    raw = {"content": MAIL, "headers": {"Content-Type": "message/rfc822"}}
    twin = site.post("/v1/classify", {"text_base64": base64.b64encode(MAIL).decode()})
    assert site.client.post("/v1/classify", **raw).json() == twin
    passages = site.client.post("/v1/explain", **raw).json()["passages"]
    assert "café prize" in "".join(each["text"] for each in passages)
    assert any(each["text"] == "cash" and each["weight"] > 0 for each in passages)


def test_an_explanation_adds_up_and_marks_words_in_place(taught):
    text = "😀 Lunch? FREE cash, a prize!"
    answer = taught.post("/v1/explain?top=100", {"text": text})
    assert (answer["label"], answer["against"]) == ("spam", "ham")
    weights = sum(each["weight"] for each in answer["tokens"])
    assert answer["score"] == pytest.approx(answer["prior"] + weights + answer["rest"])
    assert "".join(each["text"] for each in answer["passages"]) == text
    marked = {each["text"]: each.get("weight") for each in answer["passages"]}
    assert marked["Lunch"] < 0 < marked["FREE"]


def test_an_unusual_message_is_explained_routed_counted_and_reviewed_as_unsure(site):
    site.teach().start(routes={"ham": "kept", "unsure": "doubtful"}, classifier={"kind": "log"})
    site.add("in", {"text": site.ham}, {"text": site.unusual})
    site.wait(lambda: site.get("/v1/review")["waiting"] == 2)
    ((kept,), (doubtful,)) = site.read("kept"), site.read("doubtful")
    assert (kept["status"], doubtful["status"]) == ("sure", "unsure")
    assert doubtful["probability"] > 0.95
    assert site.metric("predictions_total", status="unsure") == 1
    queued = [(each["excerpt"], each["unusual"]) for each in site.get("/v1/review")["messages"]]
    assert queued == [(site.unusual, True), (site.ham, False)]
    answer = site.post("/v1/explain?top=100", {"text": site.unusual})
    assert "too little of this message" in answer["doubt"]
    assert site.post("/v1/explain", {"text": site.ham})["doubt"] is None


def test_a_misspelt_word_is_marked_for_its_4_grams(taught):
    passages = taught.post("/v1/explain", {"text": "qqqq prizzze zzzz prizes win"})["passages"]
    assert [each["text"] for each in passages if each.get("weight")] == ["prizzze", "prizes", "win"]


def test_the_share_of_wrong_labels_is_served(site, mislabelled):
    assert site.start().get("/v1/model")["wrong_label_share"] is None
    assert site.metric("wrong_label_share") is None
    site.add("labels", *mislabelled)
    site.wait(lambda: site.metric("labels_total") == 400)
    assert 0.05 < site.get("/v1/model")["wrong_label_share"] == site.metric("wrong_label_share") < 0.15


def test_an_untaught_model_says_what_it_lacks(site):
    site.start()
    assert site.post("/v1/classify", {"text": "hello"})["status"] == "not_ready"
    assert "needs 5 examples" in site.post("/v1/explain", {"text": "hello"}, 409)["error"]
    assert site.get("/v1/model")["ready"] is False


def test_a_trained_model_is_served_with_no_stream(site):
    Path("model").mkdir()
    StreamNB().partial_fit([site.spam, site.ham] * 5, ["spam", "ham"] * 5).save("model")
    site.start(labels=None, input=(), output=None)
    assert site.post("/v1/classify", {"text": site.spam})["label"] == "spam"


def test_configured_fields_and_attributes_are_read(site):
    site.add("labels", *({"log": "GET /", "host": host, "label": host} for host in ["a", "b"] * 10))
    site.start(text_field="log", carry="host", classifier={"categorical": ["host"]})
    answer = site.post("/v1/classify", {"log": "GET /", "host": "b"})
    assert (answer["label"], answer["fields"]) == ("b", {"host": "b"})
    assert site.post("/v1/explain", {"log": "GET /", "host": "a"})["label"] == "a"
    (waiting,) = site.get("/v1/review")["messages"]
    assert waiting["excerpt"] == "GET /\nhost=b"
    site.post(f"/v1/review/{waiting['key']}", {"label": "b"})
    site.wait_for_counts({"a": 10, "b": 11})


def test_a_malformed_request_is_told_the_cause_and_place(taught):
    for path, body, status, cause in [
        ("classify", b"", 400, "not JSON"),
        ("classify", b"Subject: hello", 400, "message/rfc822"),
        ("classify", b'{"text": "\xff"}', 400, "UTF-8"),
        ("classify", b"[" * 100_000, 400, "not JSON"),
        ("classify", b'[{"text": "a"}, {"body": "b"}]', 422, "event 1: no value for 'text'"),
        ("classify", b'{"text": 5}', 422, "not a string"),
        ("explain", b"[]", 422, "one message"),
        ("explain?top=0", b'{"text": "a"}', 422, "top must be"),
        ("labels", b'{"text": "a"}', 422, "no value for 'label'"),
        ("labels", b'{"text": "a", "label": " "}', 422, "empty"),
        ("labels", b'{"text": "a", "retract": true}', 422, "needs the id"),
        ("labels", b'{"label": "a", "source": {"offset": 0}}', 422, "a source needs"),
    ]:
        response = taught.client.post(f"/v1/{path}", content=body)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text


def test_a_body_past_the_limit_is_refused_before_it_is_sent(taught):
    connection = http.client.HTTPConnection(taught.url.removeprefix("http://"), timeout=60)
    connection.request(
        "POST", "/v1/classify", headers=taught.headers | {"Content-Length": str(MAX_BODY_BYTES + 1)}
    )
    response = connection.getresponse()
    assert (response.status, json.load(response)) == (413, {"error": "the body is larger than 64 MiB"})
    connection.close()


def test_a_body_of_unstated_length_is_refused_at_the_limit(taught):
    chunks = (b" " * (1 << 20) for _ in range((MAX_BODY_BYTES >> 20) + 1))
    assert taught.client.post("/v1/classify", content=chunks).status_code == 413


def test_a_list_may_reach_the_limit_but_not_pass_it(taught):
    events = [{"text": "a, b", "label": "ham"}] * MAX_EVENTS
    assert len(taught.post("/v1/classify", events)) == MAX_EVENTS
    for path in "/v1/classify", "/v1/labels":
        assert "10,000 events" in taught.post(path, [*events, events[0]], 413)["error"]
    assert len(taught.read("labels")) == 20


def test_readiness_waits_for_the_labels_and_health_fails_while_the_loop_is_stuck(site, monkeypatch):
    step, stuck = Learner.step, [True]

    def held(learner, timeout):
        while stuck:
            time.sleep(0.01)
        return step(learner, timeout)

    monkeypatch.setattr(Learner, "step", held)
    site.teach().start(wait=False)
    try:
        site.wait(lambda: site.service.counters.looped_at)
        assert site.client.get("/healthz").status_code == 200
        assert site.client.get("/readyz").json() == {"error": "catching up with the labels"}
        assert site.client.post("/v1/classify", json={"text": "a"}).status_code == 503
        site.service.counters.looped_at -= endpoints.STUCK_SECONDS + 1
        assert site.client.get("/healthz").status_code == 503
    finally:
        stuck.clear()
    site.wait(lambda: site.client.get("/readyz").is_success and site.client.get("/healthz").is_success)


@pytest.mark.parametrize(("setting", "query", "listed"), [(False, 0, 10), (False, 1, 250), (True, 0, 250)])
def test_past_200_classes_only_the_likeliest_are_listed_unless_all_are_asked_for(
    site, setting, query, listed
):
    site.add("labels", *[{"text": f"word{number}", "label": f"class{number}"} for number in range(250)] * 5)
    site.start(all_probabilities=setting)
    path, event = f"/v1/classify?all_probabilities={query}", {"text": "word7"}
    one = site.post(path, event)
    assert (one["label"], len(one["probabilities"])) == ("class7", listed)
    assert site.post(path, [event]) == [one]
    longest = site.post(path, [event] * 10_000, 200 if listed == 10 else 413)
    assert listed == 10 or "at most 8,000 events" in longest["error"]
