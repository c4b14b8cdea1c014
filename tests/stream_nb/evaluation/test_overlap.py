import tracemalloc

import numpy as np
import pytest

from stream_nb.evaluation import overlap
from stream_nb.inputs.forms import hashes

UNIQUE = np.arange(-20_000, 0)
# A few lines are most of a log, and many are rare.
LOG = np.random.default_rng(0).zipf(1.3, 20_000)


def hashed(messages):
    return hashes([b"%d" % each for each in messages])


def caution(learned, tested):
    finder = overlap.Overlap()
    finder.learned(hashed(learned))
    finder.tested(hashed(tested))
    return finder.caution()


@pytest.mark.parametrize("stream", [UNIQUE, LOG], ids=["unique", "log"])
@pytest.mark.parametrize("held", [overlap.MAX_HASHES, 1000])
def test_copied_messages_are_told_from_natural_repeats(stream, held, monkeypatch):
    monkeypatch.setattr(overlap, "MAX_HASHES", held)
    for cut in 2000, 14_000, 19_000:
        assert not caution(stream[:cut], stream[cut:])
    assert "the same messages" in caution(stream, stream[::-1]).message
    assert caution(stream, stream[::3])
    assert caution(stream[:14_000], stream[10_000:18_000])


def test_a_job_that_runs_again_is_a_natural_repeat():
    job, new = UNIQUE[:400].reshape(8, 50), UNIQUE[400:1200].reshape(2, 8, 50)
    first, second = (np.hstack([job, lines, np.ones_like(job)]).ravel() for lines in new)
    assert not caution(first, second)


def test_memory_levels_off(monkeypatch):
    monkeypatch.setattr(overlap, "MAX_HASHES", 1000)
    finder, messages = overlap.Overlap(), hashed(UNIQUE)
    tracemalloc.start()
    try:
        finder.learned(messages)
        finder.tested(messages)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # All the hashes would take 2 MB.
    assert held < 300_000


def test_a_few_equal_files_among_many_are_no_copy(tmp_path):
    names = [str(tmp_path / str(number)) for number in range(40)]
    for number in range(40):
        (tmp_path / str(number)).write_text(f"mail {number % 39:02}")
    assert not overlap.copied_files(names[:20], names[20:], learns=False)
    assert "is a copy of" in overlap.copied_files(names[:20], names[39:], learns=False).message
