"""Hierarchical document sentiment analysis. Names load on first use, so `import hdsa` does not import TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hdsa.config import Settings as Settings
    from hdsa.data.importing import import_reviews as import_reviews
    from hdsa.errors import HdsaError as HdsaError
    from hdsa.inference.model import load as load
    from hdsa.studies.report import report as report
    from hdsa.studies.sweep import sweep as sweep
    from hdsa.training.hooks import Hook as Hook
    from hdsa.training.job import prepare as prepare
    from hdsa.training.job import train as train
    from hdsa.training.runner import Aggregate as Aggregate
    from hdsa.training.runner import Runner as Runner

_HOMES = {
    "Aggregate": "training.runner",
    "HdsaError": "errors",
    "Hook": "training.hooks",
    "Runner": "training.runner",
    "Settings": "config",
    "import_reviews": "data.importing",
    "load": "inference.model",
    "prepare": "training.job",
    "report": "studies.report",
    "sweep": "studies.sweep",
    "train": "training.job",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdsa' has no attribute {name!r}")
    return getattr(import_module(f"hdsa.{_HOMES[name]}"), name)
