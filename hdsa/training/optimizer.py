"""Update rules that touch only the rows of a table that a batch used, and that scale the update, not the gradient."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor

type Slots = dict[str, Tensor]


def adam(gradient: Tensor, slots: Slots, step: Tensor) -> tuple[Tensor, Slots]:
    mean, square = 0.9 * slots["mean"] + 0.1 * gradient, 0.999 * slots["square"] + 0.001 * gradient**2
    update = mean / (1 - 0.9**step) / (tf.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return update, {"mean": mean, "square": square}


def adagrad(gradient: Tensor, slots: Slots, step: Tensor) -> tuple[Tensor, Slots]:
    square = slots["square"] + gradient**2
    return gradient / (tf.sqrt(square) + 1e-8), {"square": square}


def adadelta(gradient: Tensor, slots: Slots, step: Tensor) -> tuple[Tensor, Slots]:
    square = 0.95 * slots["square"] + 0.05 * gradient**2
    update = gradient * tf.sqrt((slots["moved"] + 1e-6) / (square + 1e-6))
    return update, {"square": square, "moved": 0.95 * slots["moved"] + 0.05 * update**2}


def sgd(gradient: Tensor, slots: Slots, step: Tensor) -> tuple[Tensor, Slots]:
    return gradient, {}


RULES: dict[str, tuple[Callable[[Tensor, Slots, Tensor], tuple[Tensor, Slots]], tuple[str, ...]]] = {
    "adam": (adam, ("mean", "square")),
    "adagrad": (adagrad, ("square",)),
    "adadelta": (adadelta, ("square", "moved")),
    "sgd": (sgd, ()),
}


class Gradient(NamedTuple):
    """Of a whole variable or, with `rows`, of those rows of it. A row may be listed many times."""

    values: Tensor
    rows: Tensor = None

    @classmethod
    def of(cls, gradient: Any) -> Gradient:
        return cls(gradient.values, gradient.indices) if isinstance(gradient, tf.IndexedSlices) else cls(gradient)

    def read(self, variable: Any) -> Tensor:
        return variable if self.rows is None else tf.gather(variable, self.rows)

    def write(self, variable: Any, values: Tensor) -> None:
        if self.rows is None:
            variable.assign(values)
        else:
            variable.assign(tf.tensor_scatter_nd_update(variable, self.rows[:, None], values))


def total(shards: list[Gradient], table_rows: int) -> tuple[Gradient, Tensor]:
    """The shards' sum, and its squared norm. Every mention of a row carries that row's whole gradient."""
    if shards[0].rows is None:
        values = tf.add_n([shard.values for shard in shards])
        return Gradient(values), tf.reduce_sum(values**2)
    values, rows = (tf.concat(parts, 0) for parts in zip(*shards, strict=True))
    mentions = tf.range(tf.size(rows))
    last_mention = tf.gather(tf.math.unsorted_segment_max(mentions, rows, table_rows), rows)
    summed = tf.math.unsorted_segment_sum(values, last_mention, tf.size(rows))
    return Gradient(tf.gather(summed, last_mention), rows), tf.reduce_sum(summed**2)


class Optimizer:
    def __init__(self, rule: str, variables: Mapping[str, Any], earlier: Mapping[str, Any]) -> None:
        """`earlier` is the state of the optimizer that this one takes over from."""
        self.rule, slot_names = RULES[rule]
        self.variables = variables
        self.state: dict[str, Any] = {}

        def slot(name: str, shape: Any) -> Any:
            path = f"optimizer/{rule}/{name}"
            self.state[path] = earlier[path] if path in earlier else tf.Variable(tf.zeros(shape))
            return self.state[path]

        self.slots = {
            name: {kind: slot(f"{kind}/{name}", variable.shape) for kind in slot_names}
            for name, variable in variables.items()
        }
        # Each variable counts its own steps, since it may be unfrozen late.
        self.steps = {name: slot(f"steps/{name}", []) for name in variables}

    def apply(self, shards: list[dict[str, Gradient]], rates: Mapping[str, Tensor], l2: float, clip: float) -> Tensor:
        """Moves each variable by its rate times the rule's update. Returns the gradient's norm before clipping."""
        totals = {
            name: total([shard[name] for shard in shards], (self.variables[name].shape or [0])[0]) for name in shards[0]
        }
        norm = tf.sqrt(tf.add_n([square for _, square in totals.values()]))
        scale = clip / tf.maximum(norm, clip) if clip else 1.0
        for name, (gradient, _) in totals.items():
            weights, slots = gradient.read(self.variables[name]), self.slots[name]
            values = gradient.values * scale + l2 * weights if l2 else gradient.values * scale
            before = {kind: gradient.read(slot) for kind, slot in slots.items()}
            update, after = self.rule(values, before, self.steps[name].assign_add(1.0))
            gradient.write(self.variables[name], weights - rates[name] * update)
            for kind, slot in slots.items():
                gradient.write(slot, after[kind])
        return norm
