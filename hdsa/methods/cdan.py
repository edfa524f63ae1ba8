"""Conditional adversarial adaptation (Long et al., NeurIPS 2018), without entropy weighting."""

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor
from hdsa.methods.dann import Dann
from hdsa.models.peer import Output, Peer


class Cdan(Dann):
    defaults = {"lambda": 1.0, "schedule": ["lambda=ramp"]}
    additive = True

    def evidence_width(self, peer: Peer) -> int:
        return peer.classes * peer.encoder.width

    def evidence(self, output: Output) -> Tensor:
        """The outer product of the predicted probabilities and the vector: [reviews, classes * width]."""
        joint = tf.stop_gradient(tf.nn.softmax(output.logits))[:, :, None] * output.encoding.vector[:, None, :]
        return tf.reshape(joint, [-1, joint.shape[1] * joint.shape[2]])
