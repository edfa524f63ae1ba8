"""Hierarchical user attention and product attention (Wu et al., AAAI 2018)."""

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch
from hdsa.models.cells import Lstm
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.encoders.nsc import Level, read_hierarchy, word_inputs
from hdsa.models.module import Blueprint, Pass


class Huapa(Encoder):
    ids = ("user", "product")
    needs = (*Encoder.needs, *ids)
    view_weights = (0.3, 0.3)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        hidden = blueprint.settings.hidden_size
        self.width = 2 * hidden
        self.word_embedding = blueprint.word_vectors()
        self.words = {kind: Level(blueprint, Lstm(), blueprint.schema.emb_dim, True, (kind,)) for kind in self.ids}
        self.sentences = {kind: Level(blueprint, Lstm(), hidden, True, (kind,)) for kind in self.ids}

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        words, ids = word_inputs(self.word_embedding, batch, pass_), self.id_vectors(batch)
        user, product = (
            read_hierarchy([self.words[kind], self.sentences[kind]], words, batch, ids, pass_) for kind in self.ids
        )
        return Encoding(
            tf.concat([user.vector, product.vector], -1),
            (user.word_attention + product.word_attention) / 2,
            (user.sentence_attention + product.sentence_attention) / 2,
        )
