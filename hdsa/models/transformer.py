"""The encoder of BERT and its kin (Devlin et al., NAACL 2019), on packed lanes."""

from collections.abc import Callable

from hdsa.backend import tf
from hdsa.data.batches.batch import Layout, Tensor
from hdsa.data.text.backbone import Architecture, Weights
from hdsa.models.matmul import affine
from hdsa.models.module import Module, Pass, variable

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lambda values: tf.nn.gelu(values),
    "gelu_new": lambda values: tf.nn.gelu(values, approximate=True),
    "gelu_pytorch_tanh": lambda values: tf.nn.gelu(values, approximate=True),
    "relu": lambda values: tf.nn.relu(values),
}
UNSEEN = -1e9  # added to the attention score of a piece in another window


class Lanes:
    """Only attention works in lanes. All else works on a row for each piece, and so skips the lanes' gaps."""

    def __init__(self, layout: Layout, rows: Tensor) -> None:
        segments, self._rows = tf.transpose(layout.segments), tf.transpose(layout.positions)  # [lanes, steps]
        same = tf.equal(segments[:, :, None], segments[:, None, :])
        self.mask = tf.where(same, 0.0, UNSEEN)[:, None]  # [lanes, 1, steps, steps]

        def of_rows(grid: Tensor) -> Tensor:
            return tf.math.unsorted_segment_sum(tf.where(segments < layout.count, grid, 0), self._rows, rows)

        self.places = of_rows(tf.range(tf.shape(segments)[1]) - tf.argmax(same, -1, tf.int32))  # in its sequence
        self._cells = of_rows(tf.reshape(tf.range(tf.size(segments)), tf.shape(segments)))

    def by_head(self, values: Tensor, heads: int) -> Tensor:
        """[rows, width] -> [lanes, heads, steps, width / heads]."""
        split = tf.reshape(values, [-1, heads, values.shape[-1] // heads])
        return tf.transpose(tf.gather(split, self._rows), [0, 2, 1, 3])

    def by_row(self, values: Tensor) -> Tensor:
        """The reverse of `by_head`."""
        joined = tf.reshape(tf.transpose(values, [0, 2, 1, 3]), [-1, values.shape[1] * values.shape[3]])
        return tf.gather(joined, self._cells)


class Linear(Module):
    def __init__(self, weights: Weights, name: str, inputs: int, outputs: int, trainable: bool) -> None:
        self.kernel = variable(weights(f"{name}.weight", (outputs, inputs)).T, trainable)
        self.bias = variable(weights(f"{name}.bias", (outputs,)), trainable)

    def __call__(self, inputs: Tensor, pass_: Pass) -> Tensor:
        return affine(inputs, self.kernel, self.bias, pass_.dtype)


class Norm(Module):
    def __init__(self, weights: Weights, name: str, architecture: Architecture, trainable: bool) -> None:
        self.epsilon = architecture.layer_norm_eps
        self.scale = variable(weights(f"{name}.weight", (architecture.width,)), trainable)
        self.shift = variable(weights(f"{name}.bias", (architecture.width,)), trainable)

    def __call__(self, inputs: Tensor) -> Tensor:
        centred = inputs - tf.reduce_mean(inputs, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.scale + self.shift


class Layer(Module):
    def __init__(self, weights: Weights, name: str, architecture: Architecture, trainable: bool) -> None:
        width, inner = architecture.width, architecture.inner_width
        self.heads, self.activation = architecture.heads, ACTIVATIONS[architecture.activation]
        self.query, self.key, self.value, self.mix = (
            Linear(weights, f"{name}.{part}", width, width, trainable) for part in ("query", "key", "value", "mix")
        )
        self.attention_norm = Norm(weights, f"{name}.attention_norm", architecture, trainable)
        self.expand = Linear(weights, f"{name}.expand", width, inner, trainable)
        self.contract = Linear(weights, f"{name}.contract", inner, width, trainable)
        self.output_norm = Norm(weights, f"{name}.output_norm", architecture, trainable)

    def _attend(self, states: Tensor, lanes: Lanes, pass_: Pass) -> Tensor:
        queries, keys, values = (
            lanes.by_head(linear(states, pass_), self.heads) for linear in (self.query, self.key, self.value)
        )
        # These products are too thin to gain from bfloat16.
        scores = tf.matmul(queries * keys.shape[-1] ** -0.5, keys, transpose_b=True)
        return self.mix(lanes.by_row(tf.nn.softmax(scores + lanes.mask) @ values), pass_)

    def __call__(self, states: Tensor, lanes: Lanes, pass_: Pass) -> Tensor:
        """states: [rows, width]."""
        states = self.attention_norm(states + self._attend(states, lanes, pass_))
        return self.output_norm(states + self.contract(self.activation(self.expand(states, pass_)), pass_))


class Transformer(Module):
    """The lowest `depth` layers of a pretrained model. With any `frozen` layers, the embeddings are frozen too."""

    def __init__(self, architecture: Architecture, weights: Weights, depth: int, frozen: int) -> None:
        def table(name: str, rows: int) -> Tensor:
            return variable(weights(name, (rows, architecture.width)), not frozen)

        self.first_position = architecture.first_position
        self.word_table = table("word_table", architecture.vocab_size)
        self.position_table = table("position_table", architecture.max_position_embeddings)
        typed = architecture.model_type != "distilbert"
        self.token_type_table = table("token_type_table", architecture.type_vocab_size) if typed else None
        self.norm = Norm(weights, "norm", architecture, not frozen)
        self.layers = [Layer(weights, f"layer{n}", architecture, n >= frozen) for n in range(depth)]

    def __call__(self, ids: Tensor, layout: Layout, pass_: Pass) -> Tensor:
        """ids: [rows], one for each position of `layout`. Returns [steps, lanes, width].

        Each sequence is read as if it were alone: its positions count from 0, and it attends only to itself.
        """
        lanes = Lanes(layout, tf.size(ids))
        states = tf.gather(self.word_table, ids) + tf.gather(self.position_table, lanes.places + self.first_position)
        if self.token_type_table is not None:
            states += self.token_type_table[0]
        states = self.norm(states)
        for layer in self.layers:
            states = layer(states, lanes, pass_)
        return pass_.watch(self, tf.gather(states, layout.positions), layout)
