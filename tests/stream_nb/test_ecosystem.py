import copy
import inspect
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import evaluate, metrics
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.river import RiverClassifier
from stream_nb.settings import Settings

_WEIGHTS = "a message is one example whatever its weight, and counts are rounded to fixed point"
NOT_APPLICABLE = {
    "check_array_api_input": "skips itself: only numpy arrays are taken",
    "check_classifiers_regression_target": "a float is a label like any other, and max_classes is the guard",
    "check_do_not_raise_errors_in_init_or_set_params": "a service must learn of a bad setting at its start",
    "check_estimators_unfitted": "a stream is predicted from before its first label",
    "check_fit_score_takes_y": "the arguments of partial_fit are called texts and labels",
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
    "check_supervised_y_2d": "labels in two dimensions are refused, not flattened with a warning",
}
NOT_WHEN_CALIBRATED = {"check_classifiers_one_label": "with one class there is no prediction"}


@pytest.mark.filterwarnings("ignore:Estimator StreamNB does not inherit", "ignore:SettingsError occurred")
@pytest.mark.parametrize("scoring", ["calibrated", "multinomial"])
def test_scikit_learns_estimator_checks(scoring):
    failures = {}
    for model, check in estimator_checks_generator(StreamNB(scoring=scoring)):
        try:
            check(model)
        except Exception as error:
            failures[check.func.__name__] = repr(error)[:400]
    excused = NOT_APPLICABLE | (NOT_WHEN_CALIBRATED if scoring == "calibrated" else {})
    assert failures.keys() <= excused.keys(), "\n".join(map(str, failures.items()))


def test_the_signature_is_the_settings():
    assert tuple(inspect.signature(StreamNB).parameters) == Settings.__struct_fields__
    assert repr(StreamNB(max_memory="64MB", alpha=0.5)) == "StreamNB(alpha=0.5, max_memory='64MB')"


def test_after_a_vectoriser_it_scores_as_multinomial_nb(stream):
    ours, theirs = (
        cross_val_score(make_pipeline(CountVectorizer(), model), *stream(300), scoring="neg_log_loss")
        for model in (StreamNB(scoring="multinomial"), MultinomialNB())
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_search_in_two_processes_equals_one_in_this(stream):
    grid = {"streamnb__alpha": np.array([0.1, 1e6]), "streamnb__scoring": ["calibrated", "complement"]}
    here, there = (
        GridSearchCV(make_pipeline(StreamNB()), grid, cv=3, n_jobs=jobs, error_score="raise").fit(
            *stream(600)
        )
        for jobs in (1, 2)
    )
    scores = here.cv_results_["mean_test_score"].tolist()
    assert scores == there.cv_results_["mean_test_score"].tolist()
    assert len(set(scores)) > 1
    assert there.score(*stream(200, seed=1)) > 0.75


def test_fit_starts_again_unless_it_fails():
    model = StreamNB().fit(["a", "b"], ["x", "y"]).fit(["c", "d"], [1, 2])
    with pytest.raises(InputError):
        model.fit(["e", None], [3, 4])
    assert model.classes_.tolist() == [1, 2]


@pytest.mark.parametrize("column", [list, tuple, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [["ham", "spam"], [3, 7], [False, True], [0.5, 1.5]])
def test_any_column_will_do_and_labels_keep_their_type(column, labels):
    model = StreamNB().fit(column(["lunch at noon", "win cash"]), column(labels))
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.predict(column(["lunch", "cash"])).dtype == np.array(labels).dtype
        assert repr([each.predict_one("lunch"), each.predict_one("cash")]) == repr(labels)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, lambda texts: pd.array(texts, "string")])
def test_a_missing_text_is_named(column):
    with pytest.raises(InputError, match=r"message 1 .* text is missing"):
        StreamNB().fit(column(["hello", None]), ["a", "b"])


def test_copies_are_whole_and_apart(stream, tmp_path):
    texts, labels = stream(300)
    model = StreamNB(max_memory="64MB", priors={"ham": 1, "spam": 3}).fit(texts, labels)
    expected = model.predict_proba(texts).tolist()
    joblib.dump(model, tmp_path / "model")
    for twin in (copy.deepcopy(model), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert twin.get_params() == model.get_params()
        assert twin.predict_proba(texts).tolist() == expected
        twin.partial_fit(texts, labels[::-1])
    assert model.predict_proba(texts).tolist() == expected
    assert len(clone(model).classes_) == 0


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_rivers_progressive_validation(as_dictionary, stream):
    texts, labels = stream(400)
    rows = [({"body": text} if as_dictionary else text, y) for text, y in zip(texts, labels, strict=True)]
    model = RiverClassifier(on="body")
    assert evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get() > 0.7
    assert model.model.class_count_.sum() == 400
    assert model.clone().predict_proba_one("hello") == {}


def test_river_passes_attributes_and_probabilities():
    rows = [({"n": 10 * (n % 2) + n % 5}, bool(n % 2)) for n in range(200)]
    model = RiverClassifier(StreamNB(numeric=["n"]))
    assert evaluate.progressive_val_score(rows, model, metrics.ROCAUC()).get() > 0.95


def test_a_prediction_imports_no_ecosystem():
    program = """
import sys
from stream_nb import StreamNB
StreamNB().partial_fit(["a", "b"] * 9, [0, 1] * 9).predict_one("a")
print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    # numba itself imports scipy and scipy.linalg.
    assert not {"sklearn", "scipy.sparse", "scipy.special", "pandas", "polars", "river"} & set(
        modules.stdout.split()
    )
