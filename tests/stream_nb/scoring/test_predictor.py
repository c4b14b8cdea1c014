import numpy as np
import pytest

from stream_nb import StreamNB

TEXTS = ["word7", "word8 word9", "never seen", ""]


def trained(classes, **settings):
    numbers = list(range(classes)) * 2
    model = StreamNB(min_examples=2, **settings)
    return model.fit([f"word{n} word{n // 2}" for n in numbers], [f"class{n}" for n in numbers])


@pytest.mark.parametrize("settings", [{}, {"scoring": "multinomial"}, {"scoring": "bernoulli"}])
def test_brief_verdicts_are_the_top_of_the_full_ones(settings):
    # Enough to be scored in several parts.
    model, texts = trained(1500, **settings), TEXTS * 400
    full, brief = model.verdicts(texts), model.verdicts(texts, brief=True)
    assert np.array_equal(full.probabilities[-4:], model.predict_proba(TEXTS))
    assert np.array_equal(brief.probabilities, -np.sort(-full.probabilities)[:, :10])
    assert np.array_equal(brief.probabilities, np.take_along_axis(full.probabilities, brief.likeliest, 1))
    assert np.array_equal(brief.sure, full.sure)
    for short, long in zip(brief.predictions()[-4:], model.classify(TEXTS), strict=True):
        assert next(iter(short.probabilities.items())) == (long.label, long.probability)
        assert (short.label, short.probability) == (long.label, long.probability)
        assert short.probabilities.items() < long.probabilities.items()
    assert model.verdicts([], brief=True).predictions() == []


@pytest.mark.parametrize("scoring", ["calibrated", "multinomial", "bernoulli"])
def test_eligible_messages_are_those_that_the_lowest_threshold_makes_sure(scoring):
    model, texts = trained(1500, scoring=scoring, threshold=1), TEXTS * 400
    eligible = model.verdicts(texts).eligible
    assert 0 < eligible.sum() < len(texts)
    assert np.array_equal(eligible, model.set_params(threshold=0).verdicts(texts).sure)
    assert not model.set_params(min_examples=3).verdicts(texts).eligible.any()
