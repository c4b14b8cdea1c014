import json

import pytest
from typer.testing import CliRunner

from consumers.cli import app


@pytest.fixture
def check(scene, tmp_path):
    def invoke(*more):
        names = ["--labels", scene.labels, "--input", scene.input, "--output", scene.output]
        arguments = ["check", "--bootstrap", scene.given["bootstrap"], "--model", str(tmp_path / "model")]
        settings = {"STREAM_NB_CLIENT": scene.given["client"], "STREAM_NB_CONNECT_SECONDS": "30"}
        return CliRunner().invoke(app, [*arguments, *names, *more], env=settings)

    return invoke


def events(count, **fields):
    return [json.dumps(fields).encode()] * count


def test_a_sound_setup_passes_and_nothing_is_changed(scene, topics, check, tmp_path):
    topics.create(scene.labels, config={"retention.ms": "-1"})
    topics.create(scene.input, 2)
    topics.write(scene.labels, events(3, text="hello", label="ham"))
    topics.write(scene.input, events(50, text="hello"), range(2))
    result = check()
    assert result.exit_code == 0, result.output
    [warning] = [line for line in result.stdout.splitlines() if not line.startswith("ok")]
    assert warning.startswith("warning  this broker is Kafka 4.3 or later")
    for finding in ("3 records to learn", "20 of 20 recent", "backlog of 50", "will be created"):
        assert finding in result.stdout
    assert {name for name in topics.partitions() if scene.name in name} == {scene.labels, scene.input}
    assert not any(
        scene.name in group.group_id for group in topics.admin.list_consumer_groups().result().valid
    )
    assert not list(tmp_path.iterdir())


def test_every_problem_is_named_in_one_run(scene, topics, check):
    topics.create(scene.labels)
    topics.create(scene.input)
    topics.write(scene.labels, events(3, text="hello", label="ham"))
    topics.expire(scene.labels, 1)
    topics.write(scene.input, events(5, body="hello"))
    result = check("--input", "misspelt")
    assert result.exit_code == 1
    for finding in (
        "labels expire",
        "--accept-label-loss",
        "0 of 5 recent",
        "text_field",
        "no topic 'misspelt'",
    ):
        assert finding in result.stdout
    assert "problems found: 3" in result.stderr
    assert check("--text-field", "body,text", "--accept-label-loss").exit_code == 0
