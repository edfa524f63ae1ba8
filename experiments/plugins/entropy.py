"""Entropy minimisation on the target (Grandvalet and Bengio, 2004): one more loss term, with a setting of its own.

python run.py --plugin experiments/plugins/entropy.py --target demo-shifted --method entropy --entropy-weight 0.2
"""

from hdsa.plugin import Batch, Declared, Losses, Naive, Output, Pass, setting, tf


class EntropySettings(Declared):
    entropy_weight: float = setting(0.1, "Weight of the entropy of the target's predictions.", ge=0)


class Entropy(Naive):
    needs = ("target",)
    settings = EntropySettings
    scalars = ("entropy_weight",)
    additive = True

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        logits = outputs[0].logits  # [reviews, classes]
        entropy = -tf.reduce_sum(tf.nn.softmax(logits) * tf.nn.log_softmax(logits), -1)
        losses.terms["entropy"] = pass_.scalars["entropy_weight"] * batch.target_mean(entropy)


METHODS = {"entropy": Entropy}
