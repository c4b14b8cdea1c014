import json

import numpy as np
import pytest

from consumers.events.predictions import encode_lines, prediction_events
from consumers.transports.interface import TopicSource
from stream_nb.results import Verdicts


def encoded(labels, ready=True, **columns):
    verdicts = Verdicts(
        ready, labels, np.array([[0.01, 0.99], [0.6, 0.4]]), np.array([1, 0]), np.array([True, False])
    )
    lines = encode_lines(prediction_events(verdicts, "v1", ["m1", None], **columns))
    return [json.loads(line) for line in lines.splitlines()]


def test_a_prediction_has_the_documented_shape():
    first, second = encoded(["ham", "spam"], sources=[TopicSource("inbox", 0, 41)] * 2)
    assert first == {
        "id": "m1",
        "label": "spam",
        "status": "sure",
        "probability": 0.99,
        "probabilities": {"ham": 0.01, "spam": 0.99},
        "model": "v1",
        "source": {"topic": "inbox", "partition": 0, "offset": 41},
    }
    assert (second["id"], second["label"], second["status"], second["probability"]) == (
        None,
        "ham",
        "unsure",
        0.6,
    )


def test_a_model_that_is_not_ready_names_no_label():
    nothing = {"label": None, "status": "not_ready", "probability": None, "probabilities": {}, "model": "v1"}
    assert encoded([], ready=False) == [{"id": "m1"} | nothing, {"id": None} | nothing]


@pytest.mark.parametrize("labels", [['say "no"', "a\\b\n"], ["猫", "p0"], [0, 1], [False, True], [0.5, 1.5]])
def test_any_label_stays_what_it_is(labels):
    first, _ = encoded(labels)
    assert (first["label"], type(first["label"])) == (labels[1], type(labels[1]))
    assert first["probabilities"] == json.loads(json.dumps(dict(zip(labels, [0.01, 0.99], strict=True))))
