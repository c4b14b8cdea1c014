"""The whole service on the broker: the example configurations, bad streams, and shared models."""

import json
from pathlib import Path

import pytest

from consumers.configuration import load_settings
from consumers.diagnosis import diagnose
from consumers.worker.bad_records import BadStreamError
from consumers.worker.worker import run_worker
from stream_nb import StreamNB

CONFIG = Path(__file__).parents[4] / "config"
SPAM, HAM = "win free cash prize now", "lunch meeting agenda tomorrow"


def encoded(*events):
    return [json.dumps(event).encode() for event in events]


def counts(model):
    return dict(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=True))


def read(topics, name, count):
    return [json.loads(value) for value in topics.awaited(name, count)]


@pytest.fixture
def job(scene, topics, tmp_path):
    """The settings of a worker whose label topic holds ten labels of each class."""
    topics.create(scene.labels, 2)
    topics.create(scene.input, 2)
    lessons = encoded({"text": SPAM, "label": "spam"}, {"text": HAM, "label": "ham"})
    topics.write(scene.labels, lessons * 10, range(2))
    names = {"labels": scene.labels, "input": scene.input, "output": scene.output, "model": tmp_path / "m"}
    return lambda **given: scene.settings(**names | given)


@pytest.fixture
def example(scene, topics, tmp_path):
    """An example configuration, with topics of its own."""

    def load(name):
        given = load_settings(CONFIG / name)
        routes = {key: f"{scene.name}.{topic}" for key, topic in given.routes.items()}
        inputs = [f"{scene.name}.{topic}" for topic in given.inputs]
        for topic in (scene.labels, *inputs):
            topics.create(topic)
        names = {"labels": scene.labels, "inputs": inputs, "output": scene.output, "routes": routes}
        return load_settings(CONFIG / name, **scene.given | names, model=tmp_path / "m", until_idle=True)

    return load


def test_whole_mails_are_learned_from_headers_and_sorted_into_topics(scene, topics, example):
    settings, producer = example("kafka-mail.toml"), topics.producer()
    mails = {"spam": f"Subject: {SPAM}\n\n{SPAM}", "ham": f"Subject: {HAM}\n\n{HAM}"}
    for label, mail in mails.items():
        for number in range(100):
            producer.produce(scene.labels, mail, f"{label}{number}", headers={"label": label})
        producer.produce(settings.inputs[0], mail, f"new {label}")
    producer.produce(settings.inputs[0], b"\xff\xfe", "strange")
    producer.flush()
    run_worker(settings)
    sorted_into = settings.routes["spam"], scene.output, settings.routes["unsure"]
    ids = [[prediction["id"] for prediction in read(topics, name, 1)] for name in sorted_into]
    assert ids == [["new spam"], ["new ham"], ["strange"]]
    assert [message.key() for message in topics.read(scene.output)] == [b"new ham"]


def test_filebeat_records_of_two_topics_carry_their_fields(scene, topics, example):
    settings, failure, request = example("kafka-logs.toml"), "disk failure on sda", "request served"
    lessons = encoded({"message": failure, "label": "alert"}, {"message": request, "label": "normal"})
    topics.write(scene.labels, lessons * 100)
    topics.write(settings.inputs[0], encoded({"message": "from before the group"}))
    run_worker(settings)
    about = {"@timestamp": "2026-01-01T00:00:00Z", "host": {"name": "h"}, "log": {"file": {"path": "/l"}}}
    for name, message in zip(settings.inputs, (request, failure), strict=True):
        topics.write(name, encoded(about | {"message": message}))
    run_worker(settings)
    [alert], [normal] = read(topics, settings.routes["alert"], 1), read(topics, scene.output, 1)
    assert (alert["source"]["topic"], normal["label"]) == (settings.inputs[1], "normal")
    assert alert["fields"] == {"@timestamp": about["@timestamp"], "host.name": "h", "log.file.path": "/l"}


def test_tombstones_and_bad_records_of_any_size_become_dead_letters(scene, topics, job):
    prefixed = b"\0\0\0\0\1" + encoded({"text": SPAM})[0]
    topics.write(scene.labels, [b"bad label"])
    topics.write(scene.input, [None, b"\xff" * 990_000, prefixed])
    run_worker(job(until_idle=True))
    assert [prediction["label"] for prediction in read(topics, scene.output, 1)] == ["spam"]
    label, tombstone, large = read(topics, scene.dead_letters, 3)
    assert (label["value"], tombstone["cause"], large["truncated"]) == ("bad label", "tombstone", True)
    assert next(topics.read(scene.dead_letters)).key() == f"{scene.labels}/0@10".encode()


def test_a_prediction_too_large_for_its_topic_is_a_dead_letter_and_counted_as_one(scene, topics, job):
    topics.create(scene.output, config={"max.message.bytes": "10000"})
    small, large = encoded({"text": SPAM}, {"text": HAM, "id": "i" * 20_000})
    topics.write(scene.input, [small, large])
    producer = topics.producer()
    producer.produce(scene.input, small, b"k" * 20_000, partition=0)
    producer.flush()
    counters = run_worker(job(until_idle=True)).counters
    assert [label for label, _ in counters.predictions.elements()] == ["spam"]
    assert counters.dead_letters == {("input", "too_large"): 2}
    assert len(read(topics, scene.output, 1)) == 1
    letters = read(topics, scene.dead_letters, 2)
    assert [(each["source"]["offset"], each["value"].encode()) for each in letters] == [
        (1, large),
        (2, small),
    ]
    assert f"too large for the topic '{scene.output}'" in letters[0]["reason"]


def test_a_compacted_output_takes_the_predictions_of_input_without_keys(scene, topics, job):
    topics.create(scene.output, config={"cleanup.policy": "compact"})
    producer = topics.producer()
    for key in (None, b"key", None):
        producer.produce(scene.input, encoded({"text": SPAM})[0], key, partition=0)
    producer.flush()
    assert any(
        level == "warning" and f"{scene.output}: it is compacted" in text for level, text in diagnose(job())
    )
    run_worker(job(until_idle=True))
    keys = [message.key().decode() for message in topics.read(scene.output)]
    assert keys == [f"{scene.input}/0@0", "key", f"{scene.input}/0@2"]


def test_a_wrong_field_name_stops_the_worker_and_spends_no_input(scene, topics, job):
    topics.write(scene.input, encoded({"body": SPAM}) * 50)
    with pytest.raises(BadStreamError, match=r"has body.*text_field"):
        run_worker(job(until_idle=True))
    run_worker(job(until_idle=True, text_field="body", labels=None))
    assert len(read(topics, scene.output, 50)) == 50
    assert topics.values(scene.dead_letters) == []


def test_a_flood_of_labels_does_not_starve_scoring(scene, topics, job):
    service = scene.serve(job(batch_size=1))
    scene.wait(lambda: service.ready)
    topics.write(scene.labels, encoded({"text": HAM, "label": "ham"}) * 100_000)
    topics.write(scene.input, encoded({"text": SPAM}))
    scene.wait(lambda: service.counters.predictions)
    assert service.counters.labels < 100_000


def test_scoring_goes_on_while_no_snapshot_can_be_written(scene, topics, job, tmp_path, caplog):
    run_worker(job(until_idle=True, input=(), output=None))
    service = scene.serve(job(snapshot_seconds=0.05))
    scene.wait(lambda: service.ready)
    # Permissions would not stop root, but a file in the folder's place stops anyone.
    (tmp_path / "m").rename(tmp_path / "away")
    (tmp_path / "m").touch()
    topics.write(scene.labels, encoded({"text": HAM, "label": "ham"}))
    scene.wait(lambda: "cannot write the snapshot" in caplog.text)
    topics.write(scene.input, encoded({"text": SPAM}))
    scene.wait(lambda: service.counters.predictions)
    (tmp_path / "m").unlink()
    scene.wait(lambda: service.counters.snapshots)
    assert counts(StreamNB.load(tmp_path / "m")) == {"ham": 11, "spam": 10}


def test_workers_that_share_a_folder_all_adopt_its_new_generation(scene, topics, job, tmp_path):
    services = [scene.serve(job(snapshot_seconds=0.05)) for _ in range(2)]
    scene.wait(lambda: all(s.ready for s in services) and any(s.counters.snapshots for s in services))
    trained = StreamNB.load(tmp_path / "m").partial_fit(["parcel delivery"] * 5, ["post"] * 5)
    topics.write(scene.labels, encoded({"text": HAM, "label": "ham"}) * 3)
    scene.wait(lambda: all(service.model.progress.consumed == 23 for service in services))
    trained.save(tmp_path / "m")
    expected = {"ham": 13, "post": 5, "spam": 10}
    scene.wait(lambda: all(counts(service.model) == expected for service in services))
    topics.write(scene.input, encoded({"text": "parcel delivery"}) * 2, range(2))
    assert [prediction["label"] for prediction in read(topics, scene.output, 2)] == ["post"] * 2


def test_a_score_only_worker_follows_a_learner_through_s3(scene, topics, job, bucket):
    learning = job(model=f"{bucket}/m", until_idle=True, input=(), output=None)
    run_worker(learning)
    scorer = scene.serve(job(model=f"{bucket}/m", labels=None))
    scene.wait(lambda: scorer.ready)
    topics.write(scene.labels, encoded({"text": "parcel delivery", "label": "post"}) * 10)
    assert run_worker(learning).counters.labels == 10
    scene.wait(lambda: "post" in counts(scorer.model))
    topics.write(scene.input, encoded({"text": "parcel delivery"}))
    assert [prediction["label"] for prediction in read(topics, scene.output, 1)] == ["post"]
    scene.stop_services()


def test_an_accepted_gap_is_remembered_although_no_label_followed_it(scene, topics, job):
    learning = {"until_idle": True, "input": (), "output": None}
    run_worker(job(**learning))
    topics.write(scene.labels, [b"lost"])
    topics.expire(scene.labels, 11)
    run_worker(job(**learning, accept_label_loss=True))
    assert counts(run_worker(job(**learning)).model) == {"ham": 10, "spam": 10}
