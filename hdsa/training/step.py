"""One training step, on any number of devices. XLA uses a second core poorly, so a CPU too takes several shards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hdsa.backend import custom_gradients_released, tf
from hdsa.config import Settings
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.errors import HdsaError
from hdsa.methods.base import Method
from hdsa.models.module import Pass
from hdsa.models.patterns import matches, require_matches
from hdsa.training.distributed.replicas import pooled, share_of
from hdsa.training.optimizer import Gradient, Optimizer


def rate_setting(name: str) -> str | None:
    """The setting that multiplies this variable's update, if any."""
    return "embedding_lr" if name.endswith("/word_embedding") else "backbone_lr" if "/backbone/" in name else None


def variables_to_train(model: Method, settings: Settings) -> dict[str, Any]:
    trainable = {name: variable for name, variable in model.variables().items() if variable.trainable}
    require_matches("--freeze", settings.freeze, trainable)
    moving = {
        name: variable
        for name, variable in trainable.items()
        if not matches(name, settings.freeze) and getattr(settings, rate_setting(name) or "lr")
    }
    if not moving:
        raise HdsaError("--freeze leaves nothing to train. Narrow it.")
    return moving


def _zeroed(tensor: Tensor) -> Tensor:
    """A gradient's row numbers stay."""
    return tf.zeros_like(tensor) if tensor is not None and tensor.dtype.is_floating else tensor


class TrainingStep:
    def __init__(self, model: Method, settings: Settings, optimizer_state: Mapping[str, Any], strategy: Any) -> None:
        self.model, self.settings, self.strategy = model, settings, strategy
        self.variables = variables_to_train(model, settings)
        with strategy.scope():
            self.optimizer = Optimizer(settings.optimizer, self.variables, optimizer_state)
        self.dtype = tf.as_dtype(settings.product_type())
        self.scalar_names = ["lr", "embedding_lr", "backbone_lr", *model.scalars]
        self.output_names: list[str] = []
        self._shard = tf.function(self._gradients, jit_compile=True, autograph=False)
        self._apply = tf.function(self._update, jit_compile=True, autograph=False)
        self.traced = tf.function(self._step, autograph=False)

    def __call__(self, shards: list[Batch], scalars: Mapping[str, float], step: int) -> dict[str, float]:
        """Updates the weights. Returns the loss, each of its terms, the method's metrics and the gradient's norm."""
        values = np.array([scalars[name] for name in self.scalar_names], np.float32)
        outputs = self.traced(shards, values, np.array(step, np.int64)).numpy().tolist()
        return dict(zip([*self.output_names, "gradient_norm"], outputs, strict=True))

    def _named(self, scalars: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.scalar_names, tf.unstack(scalars), strict=True))

    def _step(self, shards: list[Batch], scalars: Tensor, step: Tensor) -> Tensor:
        seed, strategy = tf.stack([step + (self.settings.seed << 32), 0]), self.strategy
        numbers = strategy.experimental_distribute_values_from_function(lambda it: it.replica_id_in_sync_group)
        outputs = strategy.run(lambda replica: self._replica_step(replica, shards, scalars, seed), (numbers,))
        return strategy.experimental_local_results(outputs)[0]

    def _replica_step(self, replica: int, shards: list[Batch], scalars: Tensor, seed: Tensor) -> Tensor:
        replicas, computed = self.strategy.num_replicas_in_sync, []
        for batch, counts in share_of(shards, replica, replicas):
            found = self._shard(batch, scalars, seed)
            computed.append(found if counts else tf.nest.map_structure(_zeroed, found))
        outputs, gradients = tf.add_n([each for each, _ in computed]), [each for _, each in computed]
        if replicas > 1:
            # All update at the first one's rates, so the weights stay equal whatever a worker's hooks have set.
            (outputs, scalars), total = pooled([outputs, scalars * float(replica == 0)], gradients)
            gradients = [total]
        return tf.concat([outputs, [self._apply(gradients, scalars)]], 0)

    @custom_gradients_released()
    def _gradients(self, batch: Batch, scalars: Tensor, seed: Tensor) -> tuple[Tensor, dict[str, Gradient]]:
        pass_ = Pass(True, self.dtype, self.settings.dropout, seed, self._named(scalars))
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self.variables)
            terms, metrics = self.model.losses(batch, pass_)
            loss = tf.add_n(list(terms.values()))
        gradients = tape.gradient(loss, self.variables)
        outputs = {f"loss/{name}": term for name, term in terms.items()} | {"loss": loss} | metrics
        self.output_names = list(outputs)
        found = {name: Gradient.of(gradient) for name, gradient in gradients.items() if gradient is not None}
        return tf.stack(list(outputs.values())), found

    def _update(self, shards: list[dict[str, Gradient]], scalars: Tensor) -> Tensor:
        named = self._named(scalars)
        rates = {name: named["lr"] * named.get(rate_setting(name) or "", 1.0) for name in self.variables}
        return self.optimizer.apply(shards, rates, self.settings.l2, self.settings.clip)
