import base64
import io
import json
import threading
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from consumers.events.decoding import LabelDecoder
from consumers.settings import WorkerSettings
from consumers.transports.interface import Record, TopicSource, TransportError
from consumers.worker.worker import run_worker
from devtools.broker_topics import Topics

MAIL = {"type": "record", "name": "Mail", "fields": [{"name": "raw", "type": "bytes"}]}
REPORT = {
    "type": "record",
    "name": "Report",
    "fields": [
        {"name": "mail", "type": "Mail"},
        {"name": "label", "type": ["null", "string"]},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
ODD = REPORT | {
    "fields": [
        *REPORT["fields"],
        {"name": "expires", "type": {"type": "long", "logicalType": "timestamp-millis"}, "default": None},
        {"name": "day", "type": ["null", {"type": "int", "logicalType": "date"}]},
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
    ]
}
TO_MAIL = {"name": "Mail", "subject": "a/b", "version": 3}
TO_REPORT = {"name": "Report", "subject": "report", "version": 1}
PAGES = {
    "/schemas/ids/1": {"schema": json.dumps(REPORT), "references": [TO_MAIL]},
    "/subjects/a%2Fb/versions/3?deleted=true": {"schema": json.dumps(MAIL)},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": "", "schemaType": "PROTOBUF"},
    "/subjects/report/versions/1?deleted=true": {"schema": json.dumps(REPORT), "references": [TO_MAIL]},
    "/schemas/ids/4": {"schema": '["Mail", "Report"]', "references": [TO_REPORT, TO_MAIL]},
    "/schemas/ids/5": {"schema": '"bytes"'},
    "/schemas/ids/6": {"schema": '{"type": "string"}'},
    "/schemas/ids/7": {"schema": json.dumps(ODD), "references": [TO_MAIL]},
}
GUID = uuid.UUID(int=77)
PAGES[f"/schemas/guids/{GUID}"] = PAGES["/schemas/ids/1"]


@pytest.fixture
def registry():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:p@ss').decode()}":
                return self.send_error(401)
            if self.path not in PAGES:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps(PAGES[self.path]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def decode(registry, values, password="p%40ss", headers=(), **given):
    url = f"http://me:{password}@127.0.0.1:{registry.server_port}"
    settings = WorkerSettings(
        bootstrap="127.0.0.1:1", label_format="registry", schema_registry=url, text_field="mail.raw"
    )
    records = [Record(value, TopicSource("t", 0, 0), headers=headers) for value in values]
    events, _, rejections = LabelDecoder(settings.model_copy(update=given)).decode(records)
    return events, rejections


def avro():
    named, data = {}, io.BytesIO()
    fastavro.parse_schema(MAIL, named)
    report = {"mail": {"raw": b"caf\xe9"}, "label": "Spam", "timestamp": datetime.fromtimestamp(1.7e9, UTC)}
    fastavro.schemaless_writer(data, fastavro.parse_schema(REPORT, named), report)
    return b"\0\0\0\0\1" + data.getvalue()


def test_avro_and_json_are_read_and_each_schema_is_fetched_once(registry):
    events, _ = decode(registry, [avro(), avro(), b'\0\0\0\0\2{"mail": {"raw": "hi"}, "label": "ham"}'])
    expected = [(b"caf\xe9", "spam", 1.7e9)] * 2 + [("hi", "ham", None)]
    assert [(event.text, event.label, event.timestamp) for event in events] == expected
    assert len(registry.asked) == 3


def test_records_that_fit_no_schema_are_rejected_alone(registry):
    events, rejections = decode(registry, [avro()[:8], b"{}", b"\0\0\0\0\3x", b"\0\0\0\0\x09x", avro()])
    assert len(events) == 1
    expected = ["does not fit schema 1", "no schema-registry prefix", "neither Avro", "no schemas/ids/9"]
    assert all(part in rejection.reason for part, rejection in zip(expected, rejections, strict=True))


def test_a_union_of_references_is_read(registry):
    (event,), _ = decode(registry, [b"\0\0\0\0\4\2" + avro()[5:]])
    assert (event.text, event.label) == (b"caf\xe9", "spam")
    assert len(registry.asked) == 3


@pytest.mark.parametrize(("value", "text"), [(b"\0\0\0\0\5caf\xe9", b"caf\xe9"), (b"\0\0\0\0\6\4hi", "hi")])
def test_a_value_that_is_only_bytes_or_a_string_is_the_message(registry, value, text):
    (event,), _ = decode(registry, [value], headers=[("is", b"ham")], label_field="@header:is")
    assert event.text == text


@pytest.mark.parametrize("schema_id", [b"\0\0\0\0\1", b"\1" + GUID.bytes])
def test_the_schema_is_named_by_a_number_or_a_guid_in_the_prefix_or_a_header(registry, schema_id):
    in_header, _ = decode(registry, [avro()[5:]], headers=[("__value_schema_id", schema_id)])
    in_prefix, _ = decode(registry, [schema_id + avro()[5:]])
    assert [event.label for event in in_header + in_prefix] == ["spam", "spam"]


def test_a_schema_that_cannot_be_used_is_asked_for_once_and_again_later(registry, monkeypatch):
    values = [b"\0\0\0\0\x09x", b"\0\0\0\0\3x"] * 50
    monkeypatch.setattr("consumers.events.registry._REFUSAL_SECONDS", 1e6)
    assert (len(decode(registry, values)[1]), len(registry.asked)) == (100, 2)
    monkeypatch.setattr("consumers.events.registry._REFUSAL_SECONDS", 0)
    assert (len(decode(registry, values[:4])[1]), len(registry.asked)) == (4, 6)


def test_a_value_that_its_logical_type_cannot_hold_spoils_no_other(registry):
    data = io.BytesIO()
    for kind, value in ("long", 2**63 - 1), (["null", "int"], 2**31 - 1), ("string", "no uuid"):
        fastavro.schemaless_writer(data, kind, value)
    (event,), _ = decode(registry, [b"\0\0\0\0\7" + avro()[5:] + data.getvalue()])
    assert (event.label, event.timestamp, event.id) == ("spam", 1.7e9, "no uuid")


def test_a_registry_that_refuses_stops_the_stream_and_shows_no_password(registry):
    with pytest.raises(TransportError, match="401") as caught:
        decode(registry, [avro()], password="hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_avro_labels_are_learned_from_a_real_topic(registry, broker, client, tmp_path):
    topics, name = Topics(broker.address), f"avro-{client}"
    topics.create(name)
    topics.write(name, [avro(), b"\0\0\0\0\4\2" + avro()[5:]])
    producer = topics.producer()
    producer.produce(name, avro()[5:], headers=[("__value_schema_id", b"\1" + GUID.bytes)])
    assert not producer.flush(30)
    url = f"http://me:p%40ss@127.0.0.1:{registry.server_port}"
    reading = {"label_format": "registry", "schema_registry": url, "text_field": "mail.raw"}
    running = {"bootstrap": broker.address, "client": client, "connect_seconds": 30, "until_idle": True}
    service = run_worker(WorkerSettings(labels=name, model=tmp_path, **reading, **running))
    assert service.model.class_count_.tolist() == [3]
