import numpy as np
import pytest

from stream_nb.state import Header, ModelState, Position, Progress


@pytest.fixture
def state_at():
    def build(consumed=0, generation=0, labels=("ham", "spam")):
        progress = Progress(generation, consumed, {"labels:0": Position(consumed, "topic-id")})
        header = Header({"kind": "text"}, list(labels), [3] * len(labels), 4, progress)
        return ModelState(header, {"keys": np.arange(4, dtype=np.uint64), "weights": np.ones((2, 2))})

    return build
