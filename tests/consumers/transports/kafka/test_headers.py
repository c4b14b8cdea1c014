"""Headers that cannot be read, and headers that an answer keeps."""

import json

import pytest
from kafka import KafkaProducer

from consumers.worker.worker import run_worker
from stream_nb import StreamNB

TRACE = [("traceparent", b"00-%b-%b-01" % (b"a" * 32, b"b" * 16)), ("X-B3-TraceId", b"\xff")]


class NotText(str):
    """A header's name that goes out as bytes that are not UTF-8."""

    def encode(self, *_):
        return b"caf\xe9"


@pytest.fixture
def run(scene, topics, tmp_path):
    """Write labels and inputs, which are pairs of an event and its headers. Then run a worker over them."""

    def run(labels, inputs, compression=None, **given):
        with KafkaProducer(
            bootstrap_servers=topics.address, compression_type=compression, linger_ms=50
        ) as producer:
            for name, records in {scene.labels: labels, scene.input: inputs}.items():
                topics.create(name)
                for event, headers in records:
                    producer.send(name, json.dumps(event).encode(), headers=headers)
        names = {"labels": scene.labels, "input": scene.input, "output": scene.output}
        run_worker(scene.settings(**names, model=tmp_path, until_idle=True, **given))
        return StreamNB.load(tmp_path)

    return run


def lessons(headers=None):
    return [({"text": f"{label} {label}s", "label": label}, headers) for label in ("spam", "ham") * 50]


def read(topics, name, count):
    return [json.loads(value) for value in topics.awaited(name, count)]


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_a_header_name_that_is_not_text_does_not_matter_if_no_header_is_used(scene, topics, run, compression):
    strange = [("a", b"1"), (NotText("name"), b"2"), ("z", b"3")]
    inputs = [({"id": number, "text": "spam"}, strange if number % 2 else []) for number in range(5)]
    assert run(lessons(strange), inputs, compression).class_count_.tolist() == [50, 50]
    assert [prediction["id"] for prediction in read(topics, scene.output, 5)] == [0, 1, 2, 3, 4]


def test_it_makes_a_dead_letter_if_a_header_is_used(scene, topics, run):
    headers = [[("id", b"a")], [("id", b"b"), (NotText("name"), b"")], [("id", b"c")]]
    run(lessons(), [({"text": "spam"}, each) for each in headers], id_field="@header:id")
    assert [prediction["id"] for prediction in read(topics, scene.output, 2)] == ["a", "c"]
    [letter] = read(topics, scene.dead_letters, 1)
    assert (letter["source"]["offset"], letter["cause"]) == (1, "malformed")
    assert "not UTF-8" in letter["reason"]


def test_answers_keep_the_tracing_headers_and_no_others(scene, topics, run):
    others = [("content-type", b"application/avro"), ("baggage", b"x" * 9000)]
    inputs = [({"text": "spam"}, [("traceparent", b"older"), *TRACE, *others]), ({"text": "spam"}, others)]
    inputs += [({"text": "ham"}, TRACE), ({}, TRACE)]
    junk = f"{scene.name}-junk"
    run(lessons(), inputs, routes={"spam": junk})
    for name, wanted in {junk: [TRACE, None], scene.output: [TRACE], scene.dead_letters: [TRACE]}.items():
        topics.awaited(name, len(wanted))
        assert [message.headers() for message in topics.read(name)] == wanted


def test_a_dead_letter_that_is_cut_keeps_them(scene, topics, run):
    topics.create(scene.dead_letters, config={"max.message.bytes": "2000"})
    run(lessons(), [({"body": "x" * 5000}, TRACE)])
    assert read(topics, scene.dead_letters, 1)[0]["truncated"]
    assert [message.headers() for message in topics.read(scene.dead_letters)] == [TRACE]
