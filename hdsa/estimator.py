"""`hdsa.Classifier`: training and prediction behind scikit-learn's interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from hdsa.config import canonical
from hdsa.data.corpus.counts import LabelCounts
from hdsa.data.corpus.ratings import natural_classes
from hdsa.data.readers.cells import parse_label
from hdsa.data.review import Label, Review
from hdsa.data.tables import rows_of
from hdsa.errors import HdsaError, suggestion
from hdsa.files import atomic, require_vacant
from hdsa.inference.model import Model, load
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.training.train import train

# Each with what takes its place.
NOT_SETTINGS = {
    "dataset": "Give the reviews to fit.",
    "out": "Call save(folder) after fit.",
    "resume": "Use hdsa.train.",
    "label_column": "Give the labels to fit, as y.",
    "label_map": "Change y instead.",
}


class InvalidInput(HdsaError, ValueError):
    """scikit-learn and its users expect a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except HdsaError as error:
        raise InvalidInput(str(error)) from None


def _as_ratings(classes: Sequence[Any], codes: np.ndarray) -> list[Label] | None:
    """The labels as a file would have them, if they make a scale: each class distinct, no wide gap and no stray."""
    with suppress(ValueError, HdsaError):
        labels = [label for label in map(parse_label, classes) if label is not None]
        if len({str(label).lower() for label in labels}) == len(classes):
            counts = LabelCounts.of(Review("", label=labels[code]) for code in codes)
            if len(natural_classes(labels)) <= 2 * len(labels) and not counts.strays():
                return labels
    return None


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw texts. It takes the settings of `hdsa.train`.

    >>> classifier = hdsa.Classifier(epochs=3).fit(texts, labels)
    >>> classifier.predict_proba(["Lovely soup."])  # [texts, classes], in the order of classes_

    After `fit` it has `classes_`, `result_` (what `train` returned) and `model_` (what `load` returns).
    """

    def __init__(self, **settings: Any) -> None:
        self._given = settings

    def __getattr__(self, name: str) -> Any:
        """A setting that was given is an attribute, as scikit-learn's parameters are."""
        given = vars(self).get("_given", {})
        return given[name] if name in given else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or name in ("classes_", "result_"):
            super().__setattr__(name, value)
        else:
            self._given = self._given | {name: value}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings that were given. The others follow the encoder and the method."""
        return dict(self._given)

    def set_params(self, **params: Any) -> Self:
        """Takes any setting. Values are checked by `fit`, and so are the names that a plugin may add."""
        known = [*Registry().settings.declared(), "config", "hooks"]
        # scikit-learn's own checks take the name in `**settings` for a parameter.
        if (unknown := canonical(params).keys() - {*known, "settings"}) and not (self._given | params).get("plugin"):
            raise InvalidInput(f"There is no setting {min(unknown)}.{suggestion(min(unknown), known)}")
        self._given = self._given | params
        return self

    def fit(self, X: Any, y: Any, target: Any = None) -> Self:
        """X: texts, or a table with a text column. y: a label for each. target: unlabelled text to adapt to."""
        y = column_or_1d(y, warn=True)
        if y.dtype.kind != "f" or not np.isfinite(y).all() or (y % 0.5).any():  # half stars are classes too
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InvalidInput(f"y has {len(classes)} class. Give two or more.")
        settings = self._settings() | ({} if target is None else {"target": target})
        labels = _as_ratings(classes.tolist(), codes)
        if not labels:
            labels = list(range(1, len(classes) + 1))
            settings["label_map"] = ",".join(map(str, labels))  # says that each is meant, however rare
            settings.setdefault("ordinal_weight", 0)
        with _as_value_errors(), TemporaryDirectory(prefix="hdsa-") as scratch:
            rows = list(rows_of(X))
            if len(rows) != len(y):
                raise HdsaError(f"X and y have inconsistent numbers of samples: {len(rows):,} and {len(y):,}.")
            rows = [{**row, "label": labels[code]} for row, code in zip(rows, codes, strict=True)]
            # A test split would take a tenth of the reviews from training, so a blank one stands in for it.
            splits = {"train": rows, "test": [dict.fromkeys(rows[0], "") | {"label": label} for label in labels]}
            settings = {"cache_dir": str(Path(scratch, "cache"))} | settings | {"label_column": "label"}
            result = train(splits, out=Path(scratch, "run"), alone=True, **settings)
            self._files = _model_files(Path(scratch, "run"))
        self.classes_, self._labels = classes, labels
        self._loading = {name: settings[name] for name in ("plugin", "threads") if settings.get(name)}
        self._loaded: Model | None = None
        self.result_ = _without_test(result)
        del self.result_["run"]
        return self

    def _settings(self) -> dict[str, Any]:
        """A grid may hold NumPy's numbers."""
        settings = canonical(self._given)
        if refused := settings.keys() & NOT_SETTINGS.keys():
            raise InvalidInput(f"A Classifier takes no {min(refused)}. {NOT_SETTINGS[min(refused)]}")
        return {name: value.item() if isinstance(value, np.generic) else value for name, value in settings.items()}

    @property
    def model_(self) -> Model:
        check_is_fitted(self)
        if not self._loaded:
            with TemporaryDirectory(prefix="hdsa-") as folder:
                self.save(folder)
                self._loaded = load(folder, **self._loading)
        return self._loaded

    def predict_proba(self, X: Any) -> np.ndarray:
        model = self.model_
        with _as_value_errors():
            rows = model.predict(X)
        columns = [model.classes.index(label) for label in self._labels]  # the scale may have ratings that y lacks
        probabilities = np.array([row["probabilities"] for row in rows]).reshape(-1, len(model.classes))[:, columns]
        return probabilities / probabilities.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def save(self, folder: str | Path) -> None:
        """Writes a run folder, for `hdsa.load` and the commands."""
        check_is_fitted(self)
        require_vacant(Path(folder))
        with atomic(Path(folder)) as scratch:
            for name, content in self._files.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                content.tofile(scratch / name)

    def __getstate__(self) -> dict[str, Any]:
        """Arrays and plain values only: TensorFlow's objects are built again on first use."""
        return {name: None if name == "_loaded" else value for name, value in super().__getstate__().items()}

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags


def _without_test(result: Any) -> Any:
    """Whatever a result says of the blank test split, at any depth, means nothing."""
    if isinstance(result, dict):
        return {name: _without_test(value) for name, value in result.items() if name != "test"}
    return list(map(_without_test, result)) if isinstance(result, list) else result


def _model_files(run: Path) -> dict[str, np.ndarray]:
    """As arrays of bytes."""
    return {file.relative_to(run).as_posix(): np.fromfile(file, np.uint8) for file in RunFolder(run).model_files()}
