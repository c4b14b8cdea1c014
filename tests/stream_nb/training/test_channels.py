"""A model reads the token channels that its snapshot records, whatever a new model would."""

import pytest
from msgspec.structs import replace

from stream_nb import StreamNB
from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.snapshots.file import verify_file


def with_channels(*channels):
    state = StreamNB().state()
    return StreamNB.from_state(replace(state, header=replace(state.header, channels=channels)))


@pytest.mark.parametrize(
    ("scoring", "written"), [("calibrated", '"words","shapes","pairs","4-grams"'), ("bernoulli", '"words"')]
)
def test_the_file_names_the_channels(scoring, written, tmp_path):
    StreamNB(scoring=scoring).save(tmp_path / "model")
    assert f'"channels":[{written}]'.replace('"', '\\"').encode() in (tmp_path / "model").read_bytes()


def test_a_model_keeps_its_channels_for_life(tmp_path):
    model = with_channels("words").partial_fit(["win 100", "lunch"], ["spam", "ham"], ids=[1, 2])
    model.set_params(max_memory="2MB").save(tmp_path / "model")
    assert verify_file(tmp_path / "model").channels == ("words",)
    loaded = StreamNB.load(tmp_path / "model")
    assert loaded.tokens("win 100") == ["win", "100"]
    assert loaded.partial_fit(["win 100"], [None], ids=[1]).usage().tokens == 1


def test_fit_starts_with_the_channels_of_a_new_model():
    assert "win 000" in with_channels("words").fit(["a", "b"], ["x", "y"]).tokens("win 100")


def test_models_with_other_channels_do_not_merge():
    model = StreamNB().partial_fit(["win"], ["spam"])
    with pytest.raises(SettingsError, match=r"reads the token channels \['words'\]"):
        model.merge(with_channels("words").partial_fit(["lunch"], ["ham"]))
    assert model.classes_.tolist() == ["spam"]


def test_an_empty_model_takes_the_channels_of_one_that_is_merged_in():
    old = with_channels("words").partial_fit(["win 100", "lunch"], ["spam", "ham"])
    model = StreamNB(threshold=0.8).merge(old)
    assert (model.tokens("win 100"), model.predict_one("win"), model.threshold) == (
        ["win", "100"],
        "spam",
        0.8,
    )


def test_a_channel_from_a_later_release_is_refused():
    with pytest.raises(SnapshotError, match=r"'prefixes'.*upgrade stream-nb"):
        with_channels("words", "shapes", "pairs", "prefixes")
