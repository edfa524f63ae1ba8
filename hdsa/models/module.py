"""What every layer builds on: named variables, a blueprint to size them by, and the state of one forward pass."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.config import Declared
from hdsa.data.batches.batch import Layout, Tensor
from hdsa.data.schema import Schema
from hdsa.errors import HdsaError

DROPOUT_MASKS = 64
# Variables with these names have a row for each key of the schema, and are restored by key.
KEYED_TABLES = {
    "word_embedding": "words",
    "unigram_embedding": "words",
    "user_embedding": "users",
    "product_embedding": "products",
}


def table_kind(variable_name: str) -> str | None:
    return KEYED_TABLES.get(variable_name.rpartition("/")[2])


class Module:
    """Its parts are named by their path of attributes. A list `peers` gives `peer0`, `peer1` and so on."""

    def parts(self) -> Iterator[tuple[str, Any]]:
        for attribute, value in vars(self).items():
            members = {attribute: value}
            if isinstance(value, list | tuple):
                members = {f"{attribute.removesuffix('s')}{place}": member for place, member in enumerate(value)}
            elif isinstance(value, dict):
                members = {f"{attribute}/{key}": member for key, member in value.items()}
            for name, member in members.items():
                yield name, member
                if isinstance(member, Module):
                    yield from ((f"{name}/{path}", part) for path, part in member.parts())

    def variables(self) -> dict[str, Any]:
        return {name: part for name, part in self.parts() if isinstance(part, tf.Variable)}

    def modules(self) -> dict[str, Module]:
        return {name: part for name, part in self.parts() if isinstance(part, Module)}


class Part(Module):
    """What an encoder or a method declares. The registry reads it without TensorFlow."""

    needs: tuple[str, ...] = ()  # of: text, vectors, user, product, backbone, target
    settings: type[Declared] | None = None  # its own
    defaults: Mapping[str, Any] = {}  # its recipe: values for any settings that the user does not give


def variable(value: Any, trainable: bool = True) -> Any:
    return tf.Variable(np.asarray(value, np.float32), trainable=trainable)


def assign(variables: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Sets every variable, or none."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise HdsaError(
                f"The stored weights have no {name} of shape {variable.shape}. "
                "A plugin or a file of the run has changed since they were stored. Put it back."
            )
    for name, variable in variables.items():
        variable.assign(arrays[name])


def arrays_of(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables.items()}


@dataclass(frozen=True)
class Blueprint:
    settings: Any  # those of the encoder, the method and the plugins included
    schema: Schema
    encoder: type
    rng: np.random.Generator
    vectors: np.ndarray | None = None  # absent when the weights are about to be loaded

    def glorot(self, inputs: int, outputs: int) -> np.ndarray:
        return self.rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))

    def table(self, rows: int, width: int, spread: float = 0.01) -> Any:
        return variable((2 * self.rng.random((rows, width), np.float32) - 1) * spread)

    def word_vectors(self) -> Any:
        shape = len(self.schema.vocabulary), self.schema.emb_dim
        return variable(np.zeros(shape, np.float32) if self.vectors is None else self.vectors)


@dataclass
class Pass:
    """One forward pass. The default is prediction: float32, no dropout, nothing kept for gradients."""

    differentiable: bool = False
    dtype: Any = field(default_factory=lambda: tf.float32)  # of matrix products
    dropout_rate: float = 0.0
    seed: Tensor = None  # [2] integers
    scalars: Mapping[str, Tensor] = field(default_factory=dict)
    activations: dict[Module, Tensor] | None = None  # filled by `watch`, if given
    # Given only while the weights hold still. The word-level layers keep the whole vocabulary here, projected.
    projections: dict[Module, Tensor] | None = None
    _draws: int = 0

    def dropout(self, values: Tensor, keys: Tensor = None) -> Tensor:
        """values: [rows, width]. With `keys`, a row's mask goes by its key, and so is the same in any shard."""
        if not self.dropout_rate:
            return values
        self._draws += 1
        # XLA's generator is slow on a CPU, so rows share a few masks.
        rows, width = tf.shape(values)[0], values.shape[-1]
        noise = tf.random.stateless_uniform([DROPOUT_MASKS, width], tf.add(self.seed, [0, self._draws]), alg="philox")
        masks = tf.cast(noise >= self.dropout_rate, tf.float32) / (1 - self.dropout_rate)
        return values * tf.gather(masks, (tf.range(rows) if keys is None else keys) % DROPOUT_MASKS)

    def watch(self, layer: Module, values: Tensor, layout: Layout | None = None) -> Tensor:
        """Notes a layer's output, without the padding of `layout`."""
        if self.activations is not None:
            self.activations[layer] = tf.boolean_mask(values, layout.segments < layout.count) if layout else values
        return values
