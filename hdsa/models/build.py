"""From settings to a model, and from stored arrays to its variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.schema import Schema
from hdsa.errors import HdsaError
from hdsa.methods.base import Method
from hdsa.models.module import Blueprint
from hdsa.registry import Registry


def build_model(settings: Settings, schema: Schema, registry: Registry, vectors: np.ndarray | None = None) -> Method:
    encoder = registry.encoders[settings.encoder].load()
    blueprint = Blueprint(settings, schema, encoder, np.random.default_rng(settings.seed), vectors)
    return registry.methods[str(settings.method)].load()(blueprint)


def assign(variables: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Sets every variable, or none."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise HdsaError(f"The stored weights have no {name} of shape {variable.shape}. Has a plugin changed?")
    for name, variable in variables.items():
        variable.assign(arrays[name])
