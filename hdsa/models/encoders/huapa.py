"""Hierarchical user attention and product attention (Wu et al., AAAI 2018)."""

from hdsa.backend import tf
from hdsa.data.batch import Batch
from hdsa.models.cells import Lstm
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.encoders.nsc import Level, read_hierarchy, word_inputs
from hdsa.models.module import Blueprint, Pass


class Huapa(Encoder):
    ids = ("user", "product")
    view_weights = (0.3, 0.3)

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        hidden = plan.settings.hidden_size
        self.width = 2 * hidden
        self.word_embedding = plan.word_vectors()
        self.words = {kind: Level(plan, Lstm(), plan.schema.emb_dim, True, (kind,)) for kind in self.ids}
        self.sentences = {kind: Level(plan, Lstm(), hidden, True, (kind,)) for kind in self.ids}

    def __call__(self, batch: Batch, run: Pass) -> Encoding:
        words, ids = word_inputs(self.word_embedding, batch, run), self.id_vectors(batch)
        user, product = (
            read_hierarchy([self.words[kind], self.sentences[kind]], words, batch, ids, run) for kind in self.ids
        )
        return Encoding(
            tf.concat([user.vector, product.vector], -1),
            (user.word_attention + product.word_attention) / 2,
            (user.sentence_attention + product.sentence_attention) / 2,
        )
