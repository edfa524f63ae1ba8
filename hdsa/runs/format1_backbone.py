"""Format 1's runs with a pretrained backbone, which read each sentence alone and named their weights as keras-hub."""

import re
from typing import Any

import numpy as np

_RENAMED = {
    "token_embedding/embeddings": "word_table",
    "position_embedding/embeddings": "position_table",
    "segment_embedding/embeddings": "token_type_table",
    "embeddings_layer_norm": "norm",
    "transformer_layer_": "layer",
    "self_attention_layer_norm": "attention_norm",
    "self_attention_layer/attention_output": "mix",
    "self_attention_layer/": "",
    "feedforward_intermediate_dense": "expand",
    "feedforward_output_dense": "contract",
    "feedforward_layer_norm": "output_norm",
    "/gamma": "/scale",
    "/beta": "/shift",
}
_OLD_NAME = re.compile("|".join(_RENAMED))


def settings(old: dict[str, Any]) -> dict[str, Any]:
    return {"backbone_reads": "sentences", "frozen_layers": 0} | old if old.get("backbone") else old


def _heads_joined(name: str, array: np.ndarray) -> np.ndarray:
    """keras-hub gave the attention heads an axis of their own."""
    if array.ndim == 3:
        return array.reshape(-1, array.shape[-1]) if name.endswith("mix/kernel") else array.reshape(len(array), -1)
    return array.ravel() if array.ndim == 2 and name.endswith("/bias") else array


def arrays(old: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of a best model or of a checkpoint."""
    new = {}
    for name, array in old.items():
        owner, backbone, part = name.partition("/backbone/")
        part = _OLD_NAME.sub(lambda found: _RENAMED[found[0]], part)
        new[owner + backbone + part] = _heads_joined(part, array) if backbone else array
    return new
