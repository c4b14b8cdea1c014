"""Workers of one group that run the same model, or different ones."""

import shutil

import pytest

from consumers.diagnosis import diagnose
from consumers.settings import WorkerSettings
from consumers.transports.interface import TransportError
from consumers.transports.kafka import rivals
from consumers.transports.kafka.client import Member
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.rivals import ModelIdentity
from stream_nb import StreamNB
from stream_nb.state import Position, Progress

BRIEF = {"session_timeout_ms": 2000}


def trained(folder, words=("cash", "lunch"), read=None):
    model = StreamNB().partial_fit(list(words) * 5, ["spam", "ham"] * 5)
    if read:
        model.progress = Progress(consumed=10, positions={f"{read}/0": Position(10, "cluster/0a1b")})
    folder.mkdir()
    model.save(folder)
    return {"model": folder}


def difference(first, second):
    """As `second` sees it, from the client id of `first`."""
    first, second = (WorkerSettings(bootstrap="kafka:9092", **given) for given in (first, second))
    client_id = ModelIdentity.of_worker(first).announced_in(Options(first)).given["client_id"]
    return ModelIdentity.of_worker(second).difference(ModelIdentity.of_member(Member(client_id, "", None)))


def test_replicas_are_the_same_model(tmp_path):
    learner = {"labels": "my-labels.v1", "model": tmp_path / "learner"}
    assert not difference(learner, learner | {"model": tmp_path / "2", "classifier": {"threshold": 0.5}})
    assert not difference(learner, trained(tmp_path / "follower", read="my-labels.v1"))
    assert not difference(trained(tmp_path / "a"), trained(tmp_path / "b"))
    assert not difference(
        {"model": tmp_path / "a"}, {"model": shutil.copytree(tmp_path / "a", tmp_path / "c")}
    )
    assert not difference({"model": tmp_path / "a"}, learner | {"model": tmp_path / "a"})
    before = ModelIdentity.of_worker(WorkerSettings(model=tmp_path / "a"))
    StreamNB.load(tmp_path / "a").partial_fit(["parcel"], ["post"]).save(tmp_path / "a")
    assert not before.difference(ModelIdentity.of_worker(WorkerSettings(model=tmp_path / "a")))


def test_other_labels_or_fixed_settings_make_a_different_model(tmp_path):
    learner = {"labels": "spam", "model": tmp_path / "learner"}
    assert "from 'spam', and this one from 'topics'" in difference(learner, learner | {"labels": "topics"})
    assert "from 'spam'" in difference(learner, trained(tmp_path / "follower", read="topics"))
    assert "kind" in difference(learner, learner | {"classifier": {"kind": "log"}})
    assert "label_field" in difference(learner, learner | {"label_field": "language"})
    assert "other labels" in difference(learner, trained(tmp_path / "a"))
    assert "other labels" in difference({"model": tmp_path / "a"}, trained(tmp_path / "b", ("loan", "lunch")))


@pytest.fixture
def model(scene, topics, tmp_path):
    """The settings of a worker that learns from a topic with this name."""
    topics.create(scene.input, 2)
    topics.write(scene.input, scene.numbered(0, 4), range(2))
    for name in "ab":
        topics.create(f"{scene.labels}-{name}")
    names = {"input": scene.input, "output": scene.output, "kafka": BRIEF}
    return lambda name, **given: (
        names | {"labels": f"{scene.labels}-{name}", "model": tmp_path / name} | given
    )


def test_a_different_model_is_refused_by_name_and_the_first_answers_everything(
    scene, topics, model, monkeypatch
):
    monkeypatch.setattr(rivals, "_MARGIN_SECONDS", -2)
    first = scene.open(**model("a", worker="first", kafka=BRIEF | {"client_id": "ours"}))
    late = scene.open(**model("b"))
    first.catch_up()
    refusal = f"the worker 'first' at 127.0.0.1 runs a different model.*'{scene.labels}-a'.*--group"
    for name in (None, "first"):
        with pytest.raises(TransportError, match=refusal):
            scene.open(**model("b", worker=name))
    problems = [text for level, text in diagnose(scene.settings(**model("b"))) if level == "problem"]
    assert any("a different model" in text for text in problems)
    topics.write(scene.input, scene.numbered(4, 8), range(2))
    # It found the group empty when it started.
    with pytest.raises(TransportError, match=refusal):
        late.work_until(lambda: False, first)
    late.close()
    first.work_until(lambda: len(first.answered) == 8)
    assert not late.answered


def test_a_model_replaces_one_that_has_stopped_and_is_joined_by_its_replica(scene, topics, model, tmp_path):
    old = scene.open(**model("a", worker="w"))
    old.catch_up()
    old.close()
    topics.write(scene.input, scene.numbered(4, 8), range(2))
    new = scene.open(**model("b", worker="w"))
    new.catch_up()
    replica = scene.open(**model("b", model=tmp_path / "replica"))
    replica.work_until(lambda: replica.input._placed, new)
    assert sorted(topics.awaited(scene.output, 8)) == scene.numbered(0, 8)


def test_a_worker_that_names_no_model_is_no_rival_and_its_successor_names_one(scene, topics, model):
    released = scene.scorer(worker="w", kafka=BRIEF)
    released.catch_up()
    upgraded = scene.open(**model("a"))
    upgraded.work_until(lambda: upgraded.input._placed and released.input._placed, released)
    upgraded.close()
    released.close()
    successor = scene.open(**model("a", worker="w"))
    successor.work_until(lambda: successor.input._placed)
    assert [bool(ModelIdentity.of_member(m)) for m in successor.input._cluster.admin.members()] == [True]
    assert sorted(topics.awaited(scene.output, 4)) == scene.numbered(0, 4)


def test_a_retrained_model_is_rolled_out_by_moving_a_link(scene, topics, model, tmp_path):
    trained(tmp_path / "monday")
    trained(tmp_path / "tuesday", ("loan", "lunch"))
    link = tmp_path / "current"
    link.symlink_to("monday")
    old = scene.scorer(model=link, kafka=BRIEF)
    old.catch_up()
    link.unlink()
    link.symlink_to("tuesday")
    new = scene.scorer(model=link, kafka=BRIEF)
    new.work_until(lambda: new.input._placed, old)
    assert not difference({"model": link}, {"model": tmp_path / "tuesday", "labels": "spam"})
