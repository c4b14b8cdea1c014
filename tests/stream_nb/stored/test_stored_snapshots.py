"""The test that every later release must pass: the snapshots in each `format-*` folder open, whole.

Never rewrite those files. If this fails, the tokens, hashes or format changed, and need a migration.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from stream_nb import StreamNB

SNAPSHOTS = sorted(Path(__file__).parent.glob("format-*/*.safetensors"))


@pytest.fixture(params=SNAPSHOTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def stored(request):
    return StreamNB.load(request.param), json.loads(request.param.with_suffix(".json").read_text("utf-8"))


def test_there_is_one_of_each_kind():
    assert {StreamNB.load(path).settings.kind for path in SNAPSHOTS} == {"text", "mail", "log"}


def test_predictions_are_as_they_were(stored):
    model, expected = stored
    assert model.classes_.tolist() == expected["classes"]
    assert model.class_count_ == pytest.approx(expected["class_count"])
    # Evidence is summed as 32-bit floats, in an order that depends on the processor.
    logs = model.predict_log_proba(expected["unseen"])
    assert logs == pytest.approx(np.array(expected["log_probabilities"]), abs=1e-3)


def test_tokens_are_still_readable(stored):
    model, expected = stored
    assert sorted(model.token_counts().names) == expected["frequent_tokens"]


def test_the_ledger_knows_its_messages(stored):
    model, expected = stored
    version = model.version
    model.partial_fit(**expected["learned"])
    assert model.version == version


def test_retracting_every_message_leaves_no_token(stored):
    """One token that is read or hashed differently today would stay behind."""
    model, expected = stored
    assert model.usage().tokens == expected["tokens"]
    model.partial_fit(**expected["learned"] | {"labels": [None] * len(expected["learned"]["labels"])})
    assert model.usage().tokens == 0
