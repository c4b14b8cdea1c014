import numpy as np
import pytest
from msgspec.structs import replace

from stream_nb import StreamNB
from stream_nb.kernels.sampling import PRIORITY


def learn(model, first, end):
    """Each message's number is its place in the stream."""
    return model.partial_fit([{"n": n} for n in range(first, end)], [n % 2 for n in range(first, end)])


def sampled(model):
    return model.state().arrays["numbers.values"][:, 0]


@pytest.mark.parametrize("stored_columns", [PRIORITY, PRIORITY + 1], ids=["no priorities", "priorities"])
def test_a_stored_numeric_sample_gives_way_to_new_messages_at_the_usual_rate(stored_columns):
    state = learn(StreamNB(numeric=["n"]), 0, 6000).state()
    rows = state.arrays["numbers.rows"][:, :stored_columns]
    model = StreamNB.from_state(replace(state, arrays=state.arrays | {"numbers.rows": rows}))
    assert (sampled(model) == state.arrays["numbers.values"][:, 0]).all()
    assert np.mean(sampled(learn(model, 6000, 12_000)) >= 6000) == pytest.approx(0.5, abs=0.06)


def test_a_message_that_is_taken_back_leaves_the_numeric_sample():
    model = learn(StreamNB(numeric=["n", "absent"]), 0, 20).unlearn([{"n": 7}], [1])
    assert sorted(sampled(model)) == [n for n in range(20) if n != 7]
