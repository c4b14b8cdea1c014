import numpy as np
import pytest

from stream_nb import StreamNB


def junk(rng, size, words):
    letters = rng.integers(97, 123, (size, words, 11), np.uint8)
    letters[:, :, -1] = 32
    return [row.tobytes() for row in letters]


@pytest.mark.parametrize("labels", [("ham", "spam"), tuple("abcde")])
def test_memory_levels_off_and_learning_goes_on(labels, stream):
    rng, model = np.random.default_rng(0), StreamNB(max_memory="2MB")
    texts, chosen = stream(11_000, labels)
    for start in range(0, 10_000, 500):
        model.partial_fit(texts[start : start + 500], chosen[start : start + 500])
        model.partial_fit(junk(rng, 50_000, 1), rng.choice(labels, 50_000), ids=range(50_000))
        assert model.usage().memory <= 2_000_000
    assert model.usage().evicted_tokens > 2_000_000
    uncapped = StreamNB().partial_fit(texts[:10_000], chosen[:10_000])
    accuracy, best = (np.mean(each.predict(texts[10_000:]) == chosen[10_000:]) for each in (model, uncapped))
    assert accuracy > best - 0.05


@pytest.mark.parametrize("classes", [2, 3, 1000])
def test_a_pair_costs_at_most_48_bytes(classes, stream):
    rng, model = np.random.default_rng(0), StreamNB()
    for seed in range(25):
        model.partial_fit(stream(1000, seed=seed, vocabulary=3000)[0], rng.integers(0, classes, 1000))
        assert model.usage().table_memory <= 48 * model.token_counts(rare=True).counts.nnz


def test_a_snapshot_opens_under_a_smaller_cap(stream):
    texts, labels = stream(20_000, tuple("abc"), vocabulary=5000)
    model = StreamNB().partial_fit(texts, labels, ids=range(20_000))
    smaller = StreamNB.from_state(model.state(), max_memory="1MB")
    assert smaller.usage().memory <= 1_000_000 < model.usage().memory
    assert smaller.usage().evicted_tokens > 0
    assert smaller.class_count_.tolist() == model.class_count_.tolist()


def test_a_rare_token_is_never_stored_as_text():
    model = StreamNB(scoring="multinomial")
    model.partial_fit(["hunter " * 9 + "hello"] * 4 + ["hello"], ["ham"] * 5, sample_weight=[50] * 5)
    for label in ["ham", "spam"] * 5:
        model.partial_fit(["flipped"], [label], ids=["m1"])
    assert model.token_counts().names == ["hello"]
    stored = b"".join(array.tobytes() for array in model.state().arrays.values())
    assert [word in stored for word in (b"hello", b"hunter", b"flipped")] == [True, False, False]


def test_names_keep_to_their_budget_and_favour_common_tokens():
    rng, model = np.random.default_rng(0), StreamNB(max_memory="1MB")
    for _ in range(30):
        model.partial_fit([b"always " + text for text in junk(rng, 100, 3)] * 5, ["ham"] * 500)
        assert model.usage().memory <= 1_000_000
    assert "always" in model.token_counts().names


@pytest.mark.parametrize(("classes", "weight"), [(2, 1), (2, 1e6), (3, 1), (40, 1)])
def test_a_full_model_opens_whole_under_its_own_cap(classes, weight, counts_of):
    rng, model = np.random.default_rng(0), StreamNB(max_memory="1MB")
    for _ in range(25):
        texts = junk(rng, 250, 3) * 4
        model.partial_fit(texts, rng.integers(0, classes, 1000), sample_weight=[weight] * 1000)
        opened = StreamNB.from_state(model.state())
        assert opened.usage().evicted_tokens == model.usage().evicted_tokens
        assert opened.usage().tokens == model.usage().tokens
        assert opened.usage().memory <= 1_000_000
    assert model.usage().evicted_tokens > 0
    assert counts_of(opened) == counts_of(model)
    assert opened.partial_fit(junk(rng, 5000, 3), [0] * 5000).usage().memory <= 1_000_000
