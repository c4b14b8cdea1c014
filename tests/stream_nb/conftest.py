import random

import pytest


@pytest.fixture(scope="session")
def stream():
    """Make texts whose words lean toward their label, so that they can be learned but not perfectly."""

    def make(size, labels=("ham", "spam"), seed=0, vocabulary=300):
        rng = random.Random(seed)
        chosen = [rng.choice(labels) for _ in range(size)]

        def word(label):
            own = f"{label}x" if rng.random() < 0.5 else f"{rng.choice(labels)}x"
            return own + "".join(chr(97 + int(digit)) for digit in str(int(vocabulary * rng.random() ** 2)))

        return [" ".join(word(label) for _ in range(rng.randint(3, 30))) for label in chosen], chosen

    return make


@pytest.fixture(scope="session")
def counts_of():
    """Everything that a model has counted, in a form that `==` compares."""

    def read(model):
        table = model.token_counts(rare=True)
        cells = table.counts.tocoo()
        pairs = zip(table.keys[cells.row].tolist(), cells.col.tolist(), strict=True)
        return table.labels, model.class_count_.tolist(), dict(zip(pairs, cells.data.tolist(), strict=True))

    return read
