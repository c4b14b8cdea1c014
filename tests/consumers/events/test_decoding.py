import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumers.events.dead_letters import Rejection, dead_letter
from consumers.events.decoding import InputDecoder, LabelDecoder, encode_event
from consumers.settings import WorkerSettings
from consumers.transports.interface import Record, TopicSource

SOURCE = TopicSource("inbox", 0, 7)


def decode(decoder, value, settings=None, **record):
    value = json.dumps(value).encode() if isinstance(value, dict | list) else value
    decoder = decoder(WorkerSettings(bootstrap="127.0.0.1:1", **settings or {}))
    events, _, rejections = decoder.decode([Record(value, SOURCE, **record)])
    (result,) = events + rejections
    return result


@given(st.binary())
def test_any_bytes_travel_in_an_event(data):
    text = decode(LabelDecoder, encode_event(data, "m1", "spam")).text
    assert (text.encode() if isinstance(text, str) else text) == data


@pytest.mark.parametrize(
    ("event", "settings", "text", "id"),
    [
        (
            {"message": "up", "log": {"offset": 9}},
            {"text_field": "message", "id_field": "log.offset"},
            "up",
            9,
        ),
        ({"log": "up", "k8s.pod": {"id": "p"}}, {"text_field": "log", "id_field": "k8s.pod.id"}, "up", "p"),
        ([1.5, {"log": "up"}], {"text_field": "1.log"}, "up", None),
        (
            {"subject": "hi", "mail": {"body": "yes"}},
            {"text_field": "subject,cc,mail.body"},
            "hi\nyes",
            None,
        ),
        ({"status": 500}, {"text_field": "@value"}, '{"status": 500}', None),
        (b'\0\0\0\0\x07{"text": "up"}', {}, "up", None),
        (b'\xef\xbb\xbf{"text": ""}', {}, "", None),
    ],
)
def test_fields_are_found_by_configuration(event, settings, text, id):
    decoded = decode(InputDecoder, event, settings)
    assert (decoded.text, decoded.id) == (text, id)


@pytest.mark.parametrize("half", [rb"\ud83d", rb"\uDE00", b"\xed\xa0\xbd"])
def test_half_an_emoji_is_replaced_and_a_whole_one_kept(half):
    value = rb'{"text": "\ud83d\ude00 \\ud83d \\x41 %b"}' % half
    assert decode(InputDecoder, value).text == "😀 \\ud83d \\x41 \ufffd"


@pytest.mark.parametrize("prefix", [b"", b"\0\0\0\0\7"])
def test_each_object_of_an_array_is_an_event_or_a_rejection_of_its_own(prefix):
    record = Record(prefix + b'[{"text": "a"}, {"body": "b"}, {"text": "c"}]', SOURCE, b"k")
    events, kept, (rejection,) = InputDecoder(WorkerSettings()).decode([record])
    assert [event.text for event in events] == ["a", "c"]
    assert [(each.source, each.key) for each in kept] == [(SOURCE, b"k")] * 2
    assert (rejection.cause, rejection.record.value) == ("missing_field", prefix + b'{"body": "b"}')


def test_an_endless_array_is_one_rejection():
    assert decode(InputDecoder, b"[" + b"{}," * 200_000 + b"{}]").cause == "too_large"


def test_a_raw_label_takes_its_parts_from_headers_and_key():
    settings = {"label_format": "raw", "id_field": "@key", "label_field": "@header:verdict"}
    headers = [("verdict", b" SPAM"), ("automatic", b"true"), ("empty", None)]
    event = decode(LabelDecoder, b"caf\xe9", settings, key=b"m1", headers=headers, timestamp=1500)
    assert (event.text, event.id, event.label) == (b"caf\xe9", "m1", "spam")
    assert (event.automatic, event.timestamp) == (True, 1.5)


@pytest.mark.parametrize(
    "timestamp", [1.7e9, 1_700_000_000_000, "1700000000", "2023-11-14T22:13:20Z", "2023-11-14 22:13:20"]
)
def test_a_timestamp_becomes_seconds_and_outranks_the_records(timestamp):
    event = {"text": "x", "label": "a", "timestamp": timestamp}
    assert decode(LabelDecoder, event, timestamp=5).timestamp == 1.7e9


def test_a_retraction_has_no_label():
    event = decode(LabelDecoder, {"id": 7, "text": "x", "label": "spam", "retract": True})
    assert (event.id, event.label) == ("7", None)


@pytest.mark.parametrize(
    ("value", "cause", "advice"),
    [
        (None, "tombstone", "tombstone"),
        (b"SECRET words", "malformed", "label_format"),
        (b'{"text": "SECRET \xe9", "label": "ham"}', "malformed", "UTF-8"),
        (b"[" * 100_000, "malformed", "JSON"),
        ({"body": "SECRET", "label": "ham"}, "missing_field", "has body, label): check text_field"),
        ({"text": "SECRET", "class": "ham"}, "missing_field", "label_field"),
        ({"text": ["SECRET"], "label": "ham"}, "bad_field", "not a string"),
        ({"text_base64": "SECRET!", "label": "ham"}, "bad_field", "base64"),
        ({"text": "x", "label": ["SECRET"]}, "bad_field", "label"),
        ({"text": "x", "label": "ham", "timestamp": "SECRET"}, "bad_field", "timestamp_field"),
        ({"text": "x", "label": " "}, "bad_label", "empty"),
        ({"text": "x", "label": "SECRET"}, "bad_label", "allowed_labels"),
        ({"text": "SECRET", "retract": True}, "missing_field", "id_field"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_label_is_explained_without_being_quoted(value, cause, advice):
    rejection = decode(LabelDecoder, value, {"allowed_labels": ["Ham", "spam"]})
    assert rejection.cause == cause
    assert advice in rejection.reason
    assert "secret" not in rejection.reason.lower()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
NAMES = st.sampled_from(["id", "label", "timestamp", "retract", "automatic", "text_base64", "text"])
EVENTS = st.dictionaries(NAMES, VALUES).map(lambda fields: json.dumps({"text": "x", "label": "a"} | fields))


@given(st.lists(EVENTS.map(str.encode) | st.binary(max_size=20)))
@pytest.mark.parametrize("decoder", [InputDecoder, LabelDecoder])
@pytest.mark.parametrize("settings", [{}, {"text_field": "text,id.0", "carry": "label"}])
def test_every_record_is_an_event_or_a_rejection(decoder, settings, values):
    records = [Record(value, TopicSource("t", 0, offset)) for offset, value in enumerate(values)]
    events, kept, rejections = decoder(WorkerSettings(**settings)).decode(records)
    assert len(events) == len(kept)
    answered = kept + [rejection.record for rejection in rejections]
    assert sorted(answered, key=lambda record: record.source.offset) == records


def test_a_dead_letter_keeps_the_original_bytes():
    record = Record(b"\xff\n", SOURCE, b"k", [("h", b"\xfe"), ("empty", None)])
    letter = dead_letter(Rejection(record, "malformed", "why"), "input")
    assert letter.key == b"inbox/0@7"
    assert json.loads(letter.value) == {
        "stream": "input",
        "source": {"topic": "inbox", "partition": 0, "offset": 7},
        "cause": "malformed",
        "reason": "why",
        "value_base64": "/wo=",
        "key": "k",
        "headers": [{"name": "h", "value_base64": "/g=="}, {"name": "empty", "value": None}],
    }


def test_a_dead_letter_too_large_for_kafka_is_cut_and_says_so():
    letter = dead_letter(Rejection(Record(b"\1" * 500_000, SOURCE), "malformed", "why"), "input").value
    assert len(letter) < 1_000_000
    document = json.loads(letter)
    assert (document["truncated"], document["size"]) == (True, 500_000)
    assert set(base64.b64decode(document["value_base64"])) == {1}
