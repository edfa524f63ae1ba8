"""Hierarchical document sentiment analysis: train a model on rated reviews, and let it rate new ones.

    result = hdsa.train("reviews.csv")  # or a DataFrame, an Arrow table or a list of (text, label) pairs
    model = hdsa.load(result["run"])
    model.predict(["Lovely soup, rude waiter."])

`hdsa.Classifier` does the same as a scikit-learn estimator, and `hdsa.Settings` lists every setting.
Names load on first use, so `import hdsa` does not import TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hdsa.config import Settings as Settings
    from hdsa.data.corpus.importing import import_reviews as import_reviews
    from hdsa.errors import HdsaError as HdsaError
    from hdsa.estimator import Classifier as Classifier
    from hdsa.hook import Hook as Hook
    from hdsa.inference.model import Model as Model
    from hdsa.inference.model import load as load
    from hdsa.scoring.runner import Aggregate as Aggregate
    from hdsa.scoring.runner import Runner as Runner
    from hdsa.studies.report import report as report
    from hdsa.studies.sweep import sweep as sweep
    from hdsa.training.train import prepare as prepare
    from hdsa.training.train import train as train

_HOMES = {
    "Aggregate": "scoring.runner",
    "Classifier": "estimator",
    "HdsaError": "errors",
    "Hook": "hook",
    "Model": "inference.model",
    "Runner": "scoring.runner",
    "import_reviews": "data.corpus.importing",
    "load": "inference.model",
    "prepare": "training.train",
    "report": "studies.report",
    "sweep": "studies.sweep",
    "train": "training.train",
}
__all__ = sorted([*_HOMES, "Settings"])


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


def __getattr__(name: str) -> Any:
    if name == "Settings":  # with those that the built-in encoders and methods declare
        return import_module("hdsa.registry").Registry().settings
    if name not in _HOMES:
        raise AttributeError(f"module 'hdsa' has no attribute {name!r}")
    return getattr(import_module(f"hdsa.{_HOMES[name]}"), name)
