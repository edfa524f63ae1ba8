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

    def _attend(self, states: Tensor, mask: Tensor, pass_: Pass) -> Tensor:
        width = states.shape[-1]
        by_head = [-1, tf.shape(mask)[-1], self.heads, width // self.heads]
        queries, keys, values = (
            tf.transpose(tf.reshape(linear(states, pass_), by_head), [0, 2, 1, 3])  # [lanes, heads, steps, head width]
            for linear in (self.query, self.key, self.value)
        )
        # These products are too thin to gain from bfloat16.
        scores = tf.matmul(queries * (width // self.heads) ** -0.5, keys, transpose_b=True)
        attended = tf.nn.softmax(scores + mask) @ values
        return self.mix(tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, width]), pass_)

    def __call__(self, states: Tensor, mask: Tensor, pass_: Pass) -> Tensor:
        """states: [lanes * steps, width]. mask: [lanes, 1, steps, steps], added to the attention scores."""
        states = self.attention_norm(states + self._attend(states, mask, pass_))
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
        """ids: [rows], which `layout.positions` points into. Returns [steps, lanes, width].

        Each sequence is read as if it were alone: its positions count from 0, and it attends only to itself.
        """
        segments = tf.transpose(layout.segments)  # [lanes, steps]
        same = tf.equal(segments[:, :, None], segments[:, None, :])
        place = tf.range(tf.shape(segments)[1]) - tf.argmax(same, -1, tf.int32)
        states = tf.gather(self.word_table, tf.gather(ids, tf.reshape(tf.transpose(layout.positions), [-1])))
        states += tf.gather(self.position_table, tf.reshape(place, [-1]) + self.first_position)
        if self.token_type_table is not None:
            states += self.token_type_table[0]
        states, mask = self.norm(states), tf.where(same, 0.0, UNSEEN)[:, None]
        for layer in self.layers:
            states = layer(states, mask, pass_)
        states = tf.reshape(states, [-1, tf.shape(segments)[1], states.shape[-1]])
        return pass_.watch(self, tf.transpose(states, [1, 0, 2]), layout)
