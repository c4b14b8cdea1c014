"""A model keeps the labels that it learned before they expired."""

import json

from typer.testing import CliRunner

from consumers.cli import app
from stream_nb import StreamNB


def test_a_new_generation_keeps_unsaved_labels_that_have_expired(scene, topics, tmp_path):
    topics.create(scene.labels)
    topics.write(scene.labels, [json.dumps({"text": "lunch", "label": "ham"}).encode()] * 30)
    model = tmp_path / "model"
    service = scene.serve(scene.settings(labels=scene.labels, model=model))
    scene.wait(lambda: service.ready)
    topics.expire(scene.labels, 30)
    (tmp_path / "spam.txt").write_text("prize\n" * 3)
    CliRunner().invoke(app, ["train", str(tmp_path / "spam.txt"), "--label=spam", f"--model={model}"])
    scene.wait(lambda: service.model.progress.generation == 1)
    assert service.model.class_count_.tolist() == StreamNB.load(model).class_count_.tolist() == [30, 3]
