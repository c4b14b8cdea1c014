import base64
import io
import json
import threading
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
PAGES = {
    "/schemas/ids/1": {
        "schema": json.dumps(REPORT),
        "references": [{"name": "Mail", "subject": "a/b", "version": 3}],
    },
    "/subjects/a%2Fb/versions/3": {"schema": json.dumps(MAIL)},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": "", "schemaType": "PROTOBUF"},
}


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


def decode(registry, values, password="p%40ss"):
    url = f"http://me:{password}@127.0.0.1:{registry.server_port}"
    settings = WorkerSettings(
        bootstrap="127.0.0.1:1", label_format="registry", schema_registry=url, text_field="mail.raw"
    )
    events, _, rejections = LabelDecoder(settings).decode([Record(v, TopicSource("t", 0, 0)) for v in values])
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


def test_a_registry_that_refuses_stops_the_stream_and_shows_no_password(registry):
    with pytest.raises(TransportError, match="401") as caught:
        decode(registry, [avro()], password="hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_avro_labels_are_learned_from_a_real_topic(registry, broker, client, tmp_path):
    topics, name = Topics(broker.address), f"avro-{client}"
    topics.create(name)
    topics.write(name, [avro()] * 3)
    url = f"http://me:p%40ss@127.0.0.1:{registry.server_port}"
    reading = {"label_format": "registry", "schema_registry": url, "text_field": "mail.raw"}
    running = {"bootstrap": broker.address, "client": client, "connect_seconds": 30, "until_idle": True}
    service = run_worker(WorkerSettings(labels=name, model=tmp_path, **reading, **running))
    assert service.model.class_count_.tolist() == [3]
