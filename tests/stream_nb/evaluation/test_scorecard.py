import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from stream_nb.errors import InputError
from stream_nb.evaluation import Example, Outcome, Scorecard, ranking


def outcome(label, **probabilities):
    guess = max(probabilities, key=probabilities.get, default=None)
    row = np.array(list(probabilities.values()), float)
    return Outcome(Example("", label), guess, "unsure", list(probabilities), row)


def noisy(seed, messages, classes, decimals=12):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), random.integers(classes, size=messages - classes))
    scores = 2 * np.eye(classes)[truth] + random.normal(size=(messages, classes))
    if classes == 2:
        scores = np.c_[np.zeros(messages), (scores[:, 1] - scores[:, 0]).round(decimals)]
    return truth, softmax(scores, axis=1)


def outcomes_of(truth, probabilities):
    labels = list(range(probabilities.shape[1]))
    for label, row in zip(truth, probabilities, strict=True):
        yield Outcome(Example("", int(label)), int(row.argmax()), "unsure", labels, row)


@given(st.integers(0, 999), st.integers(6, 300), st.integers(2, 5), st.sampled_from([0, 12]))
def test_figures_equal_scikit_learns(seed, messages, classes, decimals):
    truth, probabilities = noisy(seed, messages, classes, decimals)
    guesses, top = probabilities.argmax(axis=1), probabilities.max(axis=1)
    summary = Scorecard(outcomes_of(truth, probabilities)).summary()

    assert summary.accuracy == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert summary.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert summary.matrix() == metrics.confusion_matrix(truth, guesses).tolist()
    auc = metrics.roc_auc_score(np.eye(classes)[truth], probabilities)
    assert summary.one_minus_auc == pytest.approx(1 - auc)
    expected = metrics.precision_recall_fscore_support(truth, guesses, average=None, zero_division=np.nan)
    ours = np.array([(row.precision, row.recall) for row in summary.classes], float)
    np.testing.assert_allclose(ours.T, expected[:2])
    # scikit-learn puts a probability on the edge of two bins in the lower one.
    right, claimed = calibration_curve(
        truth == guesses, np.minimum(top + 1e-12, 1), n_bins=10, strategy="uniform"
    )
    np.testing.assert_allclose(
        [(b.accuracy, b.probability) for b in summary.reliability], np.c_[right, claimed]
    )
    sizes = [row.messages for row in summary.reliability]
    assert summary.calibration_error == pytest.approx(np.average(abs(right - claimed), weights=sizes))


def test_the_first_messages_are_even_and_a_late_class_had_no_probability():
    summary = Scorecard(
        [
            outcome("b"),
            outcome("b", b=1),
            outcome("c", b=1),
            outcome("b", b=0.3, c=0.7),
            outcome("a", b=0.6, c=0.4),
            outcome("c", a=0.1, b=0.1, c=0.8),
            outcome("a", a=0.5, b=0.3, c=0.2),
        ]
    ).summary()
    truth = [1, 1, 2, 1, 0, 2, 0]
    whole = [*[[1 / 3] * 3] * 3, [0, 0.3, 0.7], [0, 0.6, 0.4], [0.1, 0.1, 0.8], [0.5, 0.3, 0.2]]
    assert summary.errors == 4
    assert summary.log_loss == pytest.approx(metrics.log_loss(truth, whole))
    assert summary.one_minus_auc == pytest.approx(1 - metrics.roc_auc_score(truth, whole, multi_class="ovr"))


def test_probabilities_that_round_to_one_are_still_ranked():
    outcomes = [outcome("spam", ham=1e-30, spam=1), outcome("ham", ham=1e-20, spam=1)]
    assert Scorecard(outcomes).summary().one_minus_auc == 0


def test_undefined_figures_are_none_and_the_others_finite():
    summary = Scorecard([outcome("spam"), outcome("spam", spam=1)]).summary()
    assert summary.one_minus_auc is None
    assert math.isfinite(summary.log_loss + summary.calibration_error)
    with pytest.raises(InputError, match="no labelled message"):
        Scorecard().summary()


def test_the_curve_stays_short_and_exact():
    truth, probabilities = noisy(0, 5003, 2)
    errors = (truth != probabilities.argmax(axis=1)).cumsum()
    curve = Scorecard(outcomes_of(truth, probabilities)).summary().learning_curve
    assert 100 <= len(curve) <= 200
    assert curve[-1].messages == 5003
    assert [point.errors for point in curve] == [errors[point.messages - 1] for point in curve]


def test_memory_levels_off_and_auc_stays_close(monkeypatch):
    monkeypatch.setattr(ranking, "MAX_SCORES", 4000)
    monkeypatch.setattr(ranking, "_PENDING_PROBABILITIES", 1000)
    truth, probabilities = noisy(0, 30_000, 2)
    tracemalloc.start()
    try:
        scorecard = Scorecard(outcomes_of(truth, probabilities))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Every score of both classes would take 1.4 MB.
    assert held < 500_000
    auc = metrics.roc_auc_score(truth, probabilities[:, 1])
    assert scorecard.summary().one_minus_auc == pytest.approx(1 - auc, rel=1e-3)
