import csv
import itertools
import json
import pickle
import re
from collections import Counter

import numpy as np
import pytest
from pyarrow import parquet
from scipy.sparse import load_npz

from stream_nb import StreamNB, exports
from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.exports import export_counts
from stream_nb.telling import telling_tokens

FORMATS = ["csv", "jsonl", "parquet", "npz"]


def read(path):
    if path.suffix == ".npz":
        with np.load(path) as names:
            tokens, labels = names["tokens"].tolist(), names["labels"].tolist()
        return {(tokens[row], labels[column]): n for (row, column), n in load_npz(path).todok().items()}
    if path.suffix == ".parquet":
        rows = parquet.read_table(path).to_pylist()
    else:
        lines = path.read_text("utf-8-sig").splitlines()
        rows = csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines)
    return {(row["token"], row["label"]): float(row["count"]) for row in rows}


@pytest.fixture
def model():
    texts = ["cash cash"] * 5 + ["cash 会"] * 6 + ["secret"] * 4
    return StreamNB(scoring="multinomial").partial_fit(texts, ["spam"] * 5 + ["ham"] * 10)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_holds_the_frequent_tokens_and_no_others(model, tmp_path, format):
    path = tmp_path / f"counts.{format}"
    export_counts(StreamNB().token_counts(), path)
    assert read(path) == {}
    export_counts(model.token_counts(rare=True), path)
    assert read(path) == {("cash", "spam"): 10, ("cash", "ham"): 6, ("会", "ham"): 6}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_starts_a_formula_however_the_lines_are_split(tmp_path, delimiter):
    labels = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "a;=b", "a\t=b", "a\r\n=b", 'a;"=b', "a,=b"]
    model = StreamNB().partial_fit(["= sum + a - b @ c ; = d"] * len(labels), labels)
    export_counts(model.token_counts(), path := tmp_path / "counts.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert any("'=1+1" in cell for cell in cells)
    assert not [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)]


def test_a_failed_export_leaves_the_last_one(model, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "counts.csv").write_text("before")
    monkeypatch.setattr(exports.os, "fsync", full)
    with pytest.raises(SnapshotError, match=r"counts\.csv: No space"):
        export_counts(model.token_counts(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_an_unknown_format_is_refused(model, tmp_path):
    with pytest.raises(SettingsError, match=r"\.csv, \.jsonl"):
        export_counts(model.token_counts(), tmp_path / "counts.xlsx")


def test_telling_tokens_are_frequent_and_one_sided(model):
    assert {label: [e.token for e in tokens] for label, tokens in telling_tokens(model).items()} == {
        "ham": ["会"],
        "spam": ["cash"],
    }
    assert telling_tokens(StreamNB()) == {}
    assert telling_tokens(StreamNB().partial_fit(["a"] * 5, ["only"] * 5)) == {"only": []}


def test_names_stay_with_their_counts_in_a_large_vocabulary():
    words = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=4)]
    model = StreamNB(scoring="multinomial").fit(words * 5, [word[0] for word in words] * 5)
    _, names, labels, counts = model.token_counts()
    found = dict(zip(names, counts.argmax(axis=1).tolist(), strict=True))
    assert [labels[found[word]] for word in words] == [word[0] for word in words]


@pytest.mark.parametrize("settings", [{}, {"scoring": "multinomial"}, {"half_life": "1h"}])
def test_no_token_keeps_its_text_once_fewer_than_five_messages_have_it(settings):
    chance = np.random.default_rng(0)
    words = ["".join(letters) for letters in itertools.product("abcdef", repeat=3)]
    texts = np.array([" ".join(chance.choice(words, chance.integers(1, 30))) for _ in range(300)])
    labels, ids = chance.choice(["a", "b", "c"], 300), np.arange(300)
    model = StreamNB(**settings).partial_fit(
        texts, labels, sample_weight=chance.choice([1, 1, 9], 300), ids=ids, timestamps=ids * 60
    )
    for end in range(300, 0, -20):
        model, gone = pickle.loads(pickle.dumps(model)), slice(end - 20, end)
        model.partial_fit(texts[gone], [None] * 20, ids=ids[gone], timestamps=[300 * 60] * 20)
        messages = Counter(token for text in texts[: end - 20] for token in set(model.tokens(text)))
        assert all(messages[name] >= 5 for name in model.token_counts().names)
    assert not len(model.state().arrays["names.text"])


def test_a_common_token_keeps_its_text_through_unlearning_and_corrections():
    model = StreamNB().partial_fit(["prize"] * 50 + ["lunch"] * 5, ["spam"] * 55, ids=range(55))
    model.unlearn(["prize"] * 40, ["spam"] * 40).partial_fit(["lunch"], ["ham"], ids=[54])
    assert {"prize", "lunch"} <= set(model.token_counts().names)


def test_a_tilde_means_the_home_folder(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    model.save("~/model/")
    export_counts(StreamNB.load("~/model").token_counts(), "~/counts.csv")
    assert {path.name for path in (tmp_path / "home").iterdir()} == {"model", "counts.csv"}


def test_unlearning_restores_which_tokens_are_readable():
    texts = [" ".join(f"w{'x' * size}" for size in range(number)) for number in range(1, 40)]
    model = StreamNB().partial_fit(texts, ["ham"] * len(texts))
    before = model.token_counts().names
    model.partial_fit(texts[-9:], ["spam"] * 9)
    assert len(model.token_counts().names) > len(before)
    assert model.unlearn(texts[-9:], ["spam"] * 9).token_counts().names == before
