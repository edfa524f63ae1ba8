"""A plugin: entropy minimisation on the target (Grandvalet and Bengio, 2004), with a setting of its own.

python pass_.py --plugin experiments/plugin_example.py --target demo-shifted --method entropy --entropy-weight 0.2
"""

from hdsa.backend import tf
from hdsa.config import Settings, setting
from hdsa.data.batches.batch import Batch
from hdsa.methods.base import Losses
from hdsa.methods.naive import Naive
from hdsa.models.module import Pass
from hdsa.models.peer import Output


class EntropySettings(Settings):
    entropy_weight: float = setting(0.1, "Weight of the entropy of the target's predictions.", ge=0)


class Entropy(Naive):
    needs = ("target",)
    scalars = ("entropy_weight",)

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        logits = outputs[0].logits  # [reviews, classes]
        entropy = -tf.reduce_sum(tf.nn.softmax(logits) * tf.nn.log_softmax(logits), -1)
        losses.terms["entropy"] = pass_.scalars["entropy_weight"] * batch.target_mean(entropy)


SETTINGS = EntropySettings
METHODS = {"entropy": Entropy}
