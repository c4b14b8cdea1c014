"""Each command reads a topic's records as `run` does."""

import json

from typer.testing import CliRunner

from consumers.cli import app
from consumers.events.decoding import LabelEvent
from consumers.events.submitted_labels import encode_submitted
from consumers.worker.worker import run_worker


def command(scene, line, **settings):
    settings |= {
        "bootstrap": scene.given["bootstrap"],
        "client": scene.given["client"],
        "connect_seconds": "30",
    }
    environment = {f"STREAM_NB_{name.upper()}": value for name, value in settings.items()}
    result = CliRunner().invoke(app, line.split(), env=environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def labels_scored(scene, topics, tmp_path, **settings):
    streams = {"labels": scene.labels, "input": scene.input, "output": scene.output}
    run_worker(scene.settings(**streams, model=tmp_path / "model", until_idle=True, **settings))
    return [json.loads(value)["label"] for value in topics.awaited(scene.output, 2)]


def test_check_accepts_the_labels_that_the_review_queue_wrote(scene, topics, tmp_path):
    topics.create(scene.labels)
    label = encode_submitted(LabelEvent("disk full", "m1", "alert"))
    producer = topics.producer()
    producer.produce(scene.labels, label.value, label.key)
    assert not producer.flush(30)
    found = command(scene, f"check --labels {scene.labels} --model {tmp_path}", text_field="message")
    assert "1 of 1 recent records decode" in found


def test_an_array_in_one_record_gives_an_event_for_each_object(scene, topics, tmp_path):
    labels = [{"text": "prize \ud83d", "label": "spam"}, {"text": "lunch", "label": "ham"}] * 5
    for name, events in (scene.labels, labels), (scene.input, labels[:2]):
        topics.create(name)
        topics.write(name, [json.dumps(events).encode()])
    assert labels_scored(scene, topics, tmp_path) == ["spam", "ham"]


def test_publish_writes_raw_records_where_the_settings_say_so(scene, topics, tmp_path):
    settings = {"input_format": "raw", "label_format": "raw", "id_field": "@key", "label_field": "@header:is"}
    (tmp_path / "a.csv").write_text("text,label\n" + "prize,spam\nlunch,ham\n" * 5)
    (tmp_path / "a.txt").write_text("prize\nlunch\n")
    command(scene, f"publish {tmp_path}/a.csv --to {scene.labels}", **settings)
    command(scene, f"publish {tmp_path}/a.txt --to {scene.input}", **settings)
    assert sorted(labels_scored(scene, topics, tmp_path, **settings)) == ["ham", "spam"]
