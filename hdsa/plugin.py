"""All that a plugin needs. docs/plugins.md describes each name."""

from hdsa.backend import tf
from hdsa.config import Declared, Settings, setting
from hdsa.data.batches.batch import Batch, Layout, Padded
from hdsa.data.batches.batching import Draw
from hdsa.data.schema import Examples
from hdsa.hook import Hook
from hdsa.methods.base import Losses, Method
from hdsa.methods.naive import Naive
from hdsa.methods.stage import Stage
from hdsa.models.encoders.base import Encoder, Encoding, look_up
from hdsa.models.layers import Dense, flip_gradient
from hdsa.models.module import Blueprint, Module, Pass, variable
from hdsa.models.peer import Output, cross_entropy
from hdsa.training.contract import check

__all__ = [
    "Batch",
    "Blueprint",
    "Declared",
    "Dense",
    "Draw",
    "Encoder",
    "Encoding",
    "Examples",
    "Hook",
    "Layout",
    "Losses",
    "Method",
    "Module",
    "Naive",
    "Output",
    "Padded",
    "Pass",
    "Settings",
    "Stage",
    "check",
    "cross_entropy",
    "flip_gradient",
    "look_up",
    "setting",
    "tf",
    "variable",
]
