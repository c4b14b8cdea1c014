"""The kernel's sums against the formulas in docs/scoring.md, and explanations against the scores."""

import numpy as np
import pytest

from stream_nb import StreamNB
from stream_nb.scoring.calibration import uncalibrated
from stream_nb.tokenisers.tokens import is_gram


def formulas(model, keys):
    """Return each class's sums, in the kernel's order, for a text with no fields."""
    table = model.token_counts(rare=True)
    counts, rows = table.counts.toarray(), np.searchsorted(table.keys, keys) % len(table.keys)
    totals, classes = counts.sum(axis=0), counts.shape[1]
    root_length = totals.sum() / model.class_count_.sum()
    even = np.exp(np.log(totals).mean()) * root_length
    x = counts[rows] * (table.keys[rows] == keys)[:, None] / totals * even
    mean, top = x.mean(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    rest = (classes * mean - top) / (classes - 1)
    sharp, smooth = (np.log((mean + alpha) / (rest + alpha)) for alpha in (0.06, 1))
    rarity = np.maximum(1 - mean * root_length**2 / even, 0) ** 2
    terms = np.stack([sharp * np.log1p(x / 0.06), smooth * np.log1p(x), np.log1p(x / 0.06), rarity * (x > 0)])
    grams = is_gram(keys)
    averages = [terms[:, own].sum(axis=1) / (own.sum() + 1) for own in (~grams, grams)]
    strongest = (smooth * np.log((top + 1) / (rest + 1)) * (x == top))[~grams].max(axis=0)
    return np.vstack([*averages, np.sqrt(strongest)]).T


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("words", [1, 30, 3000])
def test_the_kernel_computes_the_documented_sums(topics, classes, words):
    texts, _ = topics.messages(300)
    model = StreamNB().partial_fit(texts, [number % classes for number in range(300)])
    (tokens,) = model.tokeniser()([topics.text("ham", words) + " unheard"]).pieces
    rule, nothing = model._trainer.likelihood.rule, np.empty((0, 3), np.int64)
    ((workings, _),) = rule._workings(tokens.keys, tokens.bounds, nothing, uncalibrated())
    assert workings.sums[0] == pytest.approx(formulas(model, tokens.keys), rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("wrong", [0, 0.05])
@pytest.mark.parametrize("kind", ["text", "mail", "log"])
def test_an_explanation_is_words_and_traits_that_add_up(topics, kind, wrong):
    def message(text):
        return f"Subject: {text[:20]}\n\n{text[21:]}" if kind == "mail" else text

    texts, labels = topics.messages(400)
    texts, labels = texts + [texts[0]] * 300, labels + [labels[0]] * 300
    model = StreamNB(kind=kind).partial_fit(list(map(message, texts)), topics.swapped(labels, wrong))
    priors = set()
    for words in 5, 30, 500:
        text = message(topics.text("spam", words, telling=0.9) + " unheard")
        why = model.explain(text, top=10_000)
        assert {each.token for each in why.tokens} <= set(model.tokens(text))
        assert why.rest == pytest.approx(sum(each.weight for each in why.traits), abs=1e-9)
        priors.add(round(why.prior, 2))
    # The prior is what the rest leaves over, so a part that was missed would make it vary.
    assert max(priors) - min(priors) <= 0.011


def test_a_misspelt_word_counts_by_its_parts_and_is_shown_whole():
    texts = ["cheap replica watches", "replica handbags", "agenda for tomorrow", "the agenda"] * 3
    model = StreamNB().partial_fit(texts, ["spam", "spam", "ham", "ham"] * 3)
    assert model.predict(["replicas", "agendas"]).tolist() == ["spam", "ham"]
    assert [each.token for each in model.explain("replicas").tokens] == ["replicas"]
    assert None not in model.token_counts().names
