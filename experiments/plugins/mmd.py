"""Maximum mean discrepancy (Gretton et al., JMLR 2012): a loss that compares the reviews of a whole batch.

python run.py --plugin experiments/plugins/mmd.py --target demo-shifted --method mmd
"""

from hdsa.plugin import Batch, Declared, Losses, Naive, Output, Pass, setting, tf


class MmdSettings(Declared):
    mmd_weight: float = setting(0.3, "Weight of the discrepancy between the domains.", ge=0)


class Mmd(Naive):
    needs = ("target",)
    settings = MmdSettings
    scalars = ("mmd_weight",)

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        vectors = outputs[0].encoding.vector  # [reviews, width]
        distances = tf.reduce_sum((vectors[:, None] - vectors[None]) ** 2, -1)
        pairs = batch.weight[:, None] * batch.weight[None]  # 0 for padding
        usual = tf.stop_gradient(tf.reduce_sum(distances * pairs) / tf.reduce_sum(pairs)) + 1e-9
        kernel = sum(tf.exp(-distances / (usual * width)) for width in (0.5, 1, 2))

        target = batch.members(batch.target)
        source = batch.weight - target
        signs = source / tf.reduce_sum(source) - target / tf.reduce_sum(target)
        losses.terms["mmd"] = pass_.scalars["mmd_weight"] * tf.reduce_sum(signs[:, None] * kernel * signs[None])


METHODS = {"mmd": Mmd}
