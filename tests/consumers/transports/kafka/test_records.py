"""Each command reads a topic's records as `run` does."""

from typer.testing import CliRunner

from consumers.cli import app
from consumers.events.decoding import LabelEvent
from consumers.events.submitted_labels import encode_submitted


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


def test_check_accepts_the_labels_that_the_review_queue_wrote(scene, topics, tmp_path):
    topics.create(scene.labels)
    label = encode_submitted(LabelEvent("disk full", "m1", "alert"))
    producer = topics.producer()
    producer.produce(scene.labels, label.value, label.key)
    assert not producer.flush(30)
    found = command(scene, f"check --labels {scene.labels} --model {tmp_path}", text_field="message")
    assert "1 of 1 recent records decode" in found
