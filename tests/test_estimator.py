import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import hdsa
from tests.helpers import TINY, probabilities, uncompiled

SETTINGS = TINY | {"encoder": "bow", "lr": 0.1, "embedding_lr": 1.0, "batch_size": 16, "epochs": 5, "average": 0.0}
SETTINGS |= {"dropout": 0.0, "word_dropout": 0.0}
TEXTS = [f"{word} {word} item{number}" for number in range(30) for word in ("awful", "lovely")]
WORDS = ["neg", "pos"] * 30


def quick_fit(X, y, **settings):
    with uncompiled():
        return hdsa.Classifier(**SETTINGS | settings).fit(X, y)


@pytest.fixture(scope="module")
def fitted():
    return quick_fit(TEXTS, WORDS)


def test_it_learns_from_nine_tenths_and_leaves_no_files(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))  # a killed worker would leave what is there
    classifier = quick_fit(pd.Series(TEXTS), pd.Series(WORDS))
    assert classifier.predict(["lovely", "awful"]).tolist() == ["pos", "neg"] and classifier.score(TEXTS, WORDS) == 1
    assert classifier.result_["dev"]["n"] == 6 and "'test':" not in str(classifier.result_)
    assert classifier.predict_proba([]).shape == (0, 2) and not list(Path().iterdir())


@pytest.mark.parametrize("classes", [(True, False), (2, 4), ("NA", "1")], ids=str)
def test_any_labels_come_back_as_they_were_given(classes):
    classifier = quick_fit(TEXTS, classes * 30, epochs=3)
    assert classifier.classes_.tolist() == sorted(classes)
    assert classifier.predict(TEXTS[:2]).tolist() == list(classes)
    assert classifier.predict_proba(TEXTS[:2]).sum(1) == pytest.approx(1)


def test_it_pickles_clones_and_saves(fitted):
    expected = fitted.predict_proba(TEXTS)
    pickled = pickle.dumps(fitted)
    assert b"tensorflow.python" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(TEXTS), expected)
    assert clone(fitted).get_params() == SETTINGS
    (other := clone(fitted)).epochs = 7
    assert (other.get_params()["epochs"], fitted.epochs) == (7, 5)
    with pytest.raises(NotFittedError):
        clone(fitted).set_params(lambda_=0.1).predict(TEXTS)
    fitted.save("run")
    np.testing.assert_allclose(probabilities(hdsa.load("run").predict(TEXTS)), expected, atol=1e-6)
    with pytest.raises(hdsa.HdsaError, match="never overwritten"):
        fitted.save("run")


def test_target_text_is_adapted_to():
    with uncompiled():
        classifier = hdsa.Classifier(**SETTINGS, method="coral", max_steps=1)
        classifier.fit(pd.DataFrame({"body": TEXTS}), WORDS, target=["gadget lovely", "gadget awful"])
    assert "gadget" in classifier.model_.schema.vocabulary.words and "target" not in classifier.get_params()


def test_mistakes_are_value_errors():
    with pytest.raises(ValueError, match="Did you mean epochs"):
        hdsa.Classifier().set_params(epoch=3)
    for X, y, cause in [
        (TEXTS, WORDS[1:], "inconsistent"),
        (TEXTS, ["pos"] * 60, "1 class"),
        (TEXTS, np.linspace(0, 1, 60), "continuous"),
        (np.ones((60, 2)), WORDS, "not a string"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hdsa.Classifier().fit(X, y)
    with pytest.raises(ValueError, match="Call save"):
        hdsa.Classifier(out="run").fit(TEXTS, WORDS)


def test_scikit_learns_checks_for_text_pass():
    """Its other checks fit on matrices of numbers."""
    estimator = hdsa.Classifier(**SETTINGS)
    with pytest.warns(estimator_checks.SkipTestWarning, match="Can't test estimator"):
        estimator_checks.check_estimator(estimator)
    for name in [
        *("estimator_repr", "estimator_tags_renamed", "valid_tag_types", "mixin_order", "no_attributes_set_in_init"),
        *("get_params_invariance", "set_params", "estimators_unfitted"),
    ]:
        getattr(estimator_checks, f"check_{name}")("Classifier", estimator)
    for name in ("parameters_default_constructible", "do_not_raise_errors_in_init_or_set_params"):
        getattr(estimator_checks, f"check_{name}")("Classifier", hdsa.Classifier())
    assert is_classifier(estimator)


def test_cross_validation_and_grid_search_run_in_two_workers():
    def run_uncompiled():
        from hdsa.backend import tf

        tf.config.run_functions_eagerly(True)

    how = {"cv": 2, "n_jobs": 2, "error_score": "raise"}
    estimator = hdsa.Classifier(**SETTINGS | {"epochs": 8})
    try:
        with uncompiled(), parallel_config("loky", initializer=run_uncompiled):
            assert cross_val_score(estimator, TEXTS, WORDS, scoring="roc_auc", **how).tolist() == [1, 1]
            search = GridSearchCV(estimator, {"lr": np.array([1e-9, 0.1])}, **how).fit(TEXTS, WORDS)
    finally:
        get_reusable_executor().shutdown()
    assert (search.best_params_, search.best_score_) == ({"lr": 0.1}, 1) and search.predict(["lovely"]) == ["pos"]
    assert not list(Path().iterdir())
