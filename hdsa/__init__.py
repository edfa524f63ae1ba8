"""Hierarchical document sentiment analysis. Names load on first use, so `import hdsa` does not import TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hdsa.config import Settings as Settings
    from hdsa.data.corpus.importing import import_reviews as import_reviews
    from hdsa.errors import HdsaError as HdsaError
    from hdsa.inference.model import load as load
    from hdsa.scoring.runner import Aggregate as Aggregate
    from hdsa.scoring.runner import Runner as Runner
    from hdsa.studies.report import report as report
    from hdsa.studies.sweep import sweep as sweep
    from hdsa.training.hooks import Hook as Hook
    from hdsa.training.train import prepare as prepare
    from hdsa.training.train import train as train

_HOMES = {
    "Aggregate": "scoring.runner",
    "HdsaError": "errors",
    "Hook": "training.hooks",
    "Runner": "scoring.runner",
    "Settings": "config",
    "import_reviews": "data.corpus.importing",
    "load": "inference.model",
    "prepare": "training.train",
    "report": "studies.report",
    "sweep": "studies.sweep",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdsa' has no attribute {name!r}")
    return getattr(import_module(f"hdsa.{_HOMES[name]}"), name)
