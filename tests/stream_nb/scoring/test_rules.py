"""What every scoring rule must do."""

from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest

from stream_nb import StreamNB
from stream_nb.scoring.rules import RULES
from stream_nb.scoring.rules.interface import Rule
from stream_nb.settings import Scoring


def test_every_name_has_a_rule():
    assert set(RULES) == set(get_args(Scoring))


@pytest.mark.parametrize("scoring", RULES)
def test_scoring_from_many_threads_agrees_and_changes_nothing(scoring, stream):
    texts, labels = stream(400)
    model, twin = (StreamNB(scoring=scoring).partial_fit(texts, labels) for _ in range(2))
    before = model.state().arrays
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(model.predict_proba, [texts] * 8))
    assert all((answer == twin.predict_proba(texts)).all() for answer in answers)
    assert all(np.array_equal(before[name], array) for name, array in model.state().arrays.items())


def test_a_rule_needs_only_to_score(monkeypatch):
    class Voting(Rule):
        def score(self, tokens):
            table = self._counts.table
            votes = table.read(tokens.keys).matrix(len(table.class_totals)).toarray() > 0
            scores = np.array([part.sum(axis=0) for part in np.split(votes, tokens.bounds[1:-1])], float)
            return scores, scores.any(axis=1)

    monkeypatch.setitem(RULES, "multinomial", Voting)
    trained = StreamNB(scoring="multinomial").partial_fit(["win cash", "lunch"], ["spam", "ham"])
    explanation = StreamNB.from_state(trained.state()).explain("win cash lunch")
    assert (explanation.label, explanation.score) == ("spam", pytest.approx(1))
    assert {each.token: each.weight for each in explanation.tokens} == {"win": 1, "cash": 1, "lunch": -1}
