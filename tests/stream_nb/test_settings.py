import pickle

import pytest

from stream_nb import StreamNB
from stream_nb.errors import SettingsError

DATA = ["lunch today"] * 90 + ["win cash"] * 10, ["Ham"] * 90 + ["Spam"] * 10


@pytest.mark.parametrize(
    "change",
    [{"threshold": 0.5}, {"priors": "uniform"}, {"min_examples": 10_000}, {"max_memory": "200MB"}],
    ids=str,
)
def test_an_adjustable_setting_takes_effect_on_a_live_model(change, stream):
    texts, labels = stream(500)
    model = StreamNB().fit(texts, labels)
    model.classify(texts)
    setattr(model, *next(iter(change.items())))
    expected = StreamNB(**change).fit(texts, labels)
    assert model.settings == expected.settings
    assert model.classify(texts) == expected.classify(texts)


def test_a_lower_memory_cap_evicts_at_once():
    model = StreamNB().fit([f"a{n} b{n} c{n}" for n in range(30_000)], [0, 1] * 15_000)
    assert model.usage().memory > 10**6 >= model.set_params(max_memory="1MB").usage().memory


def test_a_fixed_setting_waits_for_fit():
    model = StreamNB().fit(*DATA)
    before = model.predict_proba_one("cash")
    model.scoring = "multinomial"
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(SettingsError, match="keeps its scoring for life"):
            each.predict_one("cash")
    assert model.set_params(scoring="calibrated").predict_proba_one("cash") == before
    refitted = model.set_params(scoring="multinomial").fit(*DATA)
    assert refitted.predict_proba_one("cash") == StreamNB(scoring="multinomial").fit(*DATA).predict_proba_one(
        "cash"
    )


@pytest.mark.parametrize(
    "bad", [{"threshold": 2}, {"treshold": 1}, {"max_classes": 2}, {"numeric": ["text"]}]
)
def test_a_refused_change_changes_nothing(bad):
    model = StreamNB().fit(list("abc"), list("abc"))
    with pytest.raises(SettingsError):
        model.set_params(priors="uniform", **bad)
    assert model.get_params() == StreamNB().get_params()
    assert model.settings == StreamNB().settings


def test_names_match_labels_as_a_configuration_folds_them(caplog):
    model = StreamNB(priors={"ham": 1, "spam": 3}).fit(*DATA)
    assert model.predict_proba_one("")["Spam"] == pytest.approx(0.75)
    assert not caplog.records


@pytest.mark.parametrize("setting", ["priors", "threshold"])
def test_a_misspelt_label_is_reported_once_and_stops_nothing(setting, caplog):
    model = StreamNB(**{setting: {"spma": 0.5}}).fit(*DATA)
    assert model.predict_proba_one("")["Spam"] == pytest.approx(0.1)
    model.partial_fit(["parcel"], ["news"]).predict_one("")
    assert len(caplog.records) == 1
    assert f"{setting} names 'spma'" in caplog.text


def test_merging_keeps_our_limits(stream, counts_of):
    texts, labels = stream(300, ("a", "b", "c"))
    other = StreamNB(max_memory="2MB", max_classes=9).fit(texts, labels)
    assert counts_of(StreamNB(max_classes=3).merge(other)) == counts_of(other)
    narrow = StreamNB(max_classes=3).fit(["hello"], ["z"])
    with pytest.raises(SettingsError, match="4 classes are more than max_classes = 3"):
        narrow.merge(other)
    assert narrow.state().header.labels == ["z"]


def test_a_bad_value_is_named_with_the_choices():
    with pytest.raises(SettingsError, match=r"kind: .*'email'\. Use one of text, mail, log"):
        StreamNB(kind="email")
