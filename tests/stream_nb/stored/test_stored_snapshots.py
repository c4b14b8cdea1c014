"""The test that every later release must pass: the snapshots in each `format-*` folder open, whole.

Never rewrite those files. If this fails, the tokens, hashes or format changed, and need a migration.
"""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from stream_nb import StreamNB

HERE = Path(__file__).parent
FROM_PYTHON = sorted(HERE.glob("format-*/*.safetensors"))
FROM_TRAIN = sorted(HERE.glob("format-*/trained/model.safetensors"))


def name_of(path):
    return path.relative_to(HERE).with_suffix("").as_posix()


def expected_of(path):
    return json.loads(path.with_suffix(".json").read_text("utf-8"))


@pytest.fixture(params=FROM_PYTHON + FROM_TRAIN, ids=name_of)
def stored(request):
    return StreamNB.load(request.param), expected_of(request.param)


def test_there_is_one_of_each_kind_and_rule():
    settings = [StreamNB.load(path).settings for path in FROM_PYTHON]
    assert {each.kind for each in settings} == {"text", "mail", "log"}
    assert {each.scoring for each in settings} == {"calibrated", "multinomial", "complement", "bernoulli"}
    assert FROM_TRAIN


def check_predictions(model, expected, path):
    logs, stored = model.predict_log_proba(expected["unseen"]), np.array(expected["log_probabilities"])
    if model.settings.scoring == "calibrated" and path.is_relative_to(HERE / "format-1"):
        # Its fit was for one reading of the counts, and is made again. It had every one of these right.
        assert (logs.argmax(axis=1) == stored.argmax(axis=1)).all()
        assert (logs.max(axis=1) >= np.minimum(stored.max(axis=1), np.log(0.99))).all()
    else:
        # Evidence is summed as 32-bit floats, in an order that depends on the processor.
        assert logs == pytest.approx(stored, abs=1e-3)


@pytest.mark.parametrize("path", FROM_PYTHON + FROM_TRAIN, ids=name_of)
def test_predictions_are_as_they_were(path):
    model, expected = StreamNB.load(path), expected_of(path)
    assert model.classes_.tolist() == expected["classes"]
    assert model.class_count_ == pytest.approx(expected["class_count"])
    check_predictions(model, expected, path)


def test_tokens_are_still_readable(stored):
    model, expected = stored
    assert sorted(model.token_counts().names) == expected["frequent_tokens"]


@pytest.mark.parametrize("stored", FROM_PYTHON, ids=name_of, indirect=True)
def test_the_ledger_knows_its_messages(stored):
    model, expected = stored
    version = model.version
    model.partial_fit(**expected["learned"])
    assert model.version == version


@pytest.mark.parametrize("stored", FROM_PYTHON, ids=name_of, indirect=True)
def test_retracting_every_message_leaves_no_token(stored):
    """One token that is read or hashed differently today would stay behind."""
    model, expected = stored
    assert model.usage().tokens == expected["tokens"]
    model.partial_fit(**expected["learned"] | {"labels": [None] * len(expected["learned"]["labels"])})
    assert model.usage().tokens == 0


def train(*arguments):
    command = [sys.executable, "-m", "consumers.cli", "train", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def counts_of(model):
    counts = model.token_counts(rare=True)
    return counts.keys.tolist(), counts.counts.toarray()


@pytest.mark.parametrize("path", FROM_TRAIN, ids=name_of)
def test_train_knows_the_mail_that_it_learned(path, tmp_path):
    """The same mail again changes nothing, and under the other label it moves there whole."""
    stored, folder = StreamNB.load(path), tmp_path / "model"
    stored.save(f"{folder}/")
    keys, counts = counts_of(stored)

    train(path.parent / "mail", "--model", folder)
    again = counts_of(StreamNB.load(folder))
    assert again[0] == keys
    assert (again[1] == counts).all()

    for label, other in ("spam", "ham"), ("ham", "spam"):
        shutil.copytree(path.parent / "mail" / label, tmp_path / "swapped" / other)
    train(tmp_path / "swapped", "--model", folder)
    moved = counts_of(StreamNB.load(folder))
    assert moved[0] == keys
    assert (moved[1] == counts[:, ::-1]).all()


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.pickle")), ids=name_of)
def test_a_pickled_model_opens(path):
    check_predictions(pickle.loads(path.read_bytes()), expected_of(path), path)


@pytest.mark.parametrize("path", sorted(HERE.glob("format-1/*.safetensors")), ids=name_of)
def test_a_snapshot_that_names_no_channels_has_those_of_format_1(path):
    assert b"channels" not in path.read_bytes()
    model = StreamNB.load(path)
    expected = ("words", "shapes", "pairs") if model.settings.scoring == "calibrated" else ("words",)
    assert model.state().header.channels == expected
