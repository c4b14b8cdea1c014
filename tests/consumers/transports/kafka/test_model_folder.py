"""What a folder of snapshots keeps, and whom it admits, when the labels are on Kafka."""

import json

import pytest
from typer.testing import CliRunner

from consumers.checkpoints.claims import FolderClaimedError
from consumers.cli import app
from consumers.worker.worker import run_worker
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


def test_only_workers_on_the_same_topic_share_a_folder(scene, topics, tmp_path):
    for topic in scene.labels, scene.input:
        topics.create(topic)
    service = scene.serve(scene.settings(labels=scene.labels, model=tmp_path))
    scene.wait(lambda: service.ready)
    for client in "kafka-python", "confluent-kafka":
        run_worker(scene.settings(labels=scene.labels, model=tmp_path, until_idle=True, client=client))
    with pytest.raises(FolderClaimedError, match=f"{scene.labels}.*{scene.input}"):
        run_worker(scene.settings(labels=scene.input, model=tmp_path, until_idle=True))
