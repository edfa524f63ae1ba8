"""A pretrained BERT-type model at the word level, under the attention and the sentence level of `nscla`."""

from collections.abc import Iterator
from typing import Any

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.text.pieces import WEIGHTS, Pieces
from hdsa.data.text.vocabulary import RESERVED
from hdsa.models.cells import Lstm
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.encoders.nsc import Level
from hdsa.models.layers import Attention
from hdsa.models.module import Blueprint, Module, Pass


class Backbone(Module):
    """keras-hub's BERT layers, called on packed lanes: a piece attends only within its own sentence."""

    def __init__(self, pieces: Pieces) -> None:
        from keras_hub.models import BertBackbone

        # A run folder holds the backbone's description only, and loads its own weights afterwards.
        self.bert = BertBackbone.from_preset(str(pieces.backbone), load_weights=(pieces.backbone / WEIGHTS).exists())
        self.unknown = pieces.ids.get("[UNK]", len(RESERVED)) - len(RESERVED)

    def parts(self) -> Iterator[tuple[str, Any]]:
        return ((each.path, each.value) for each in self.bert.weights if not each.path.startswith("pooled_dense"))

    def __call__(self, batch: Batch, pass_: Pass) -> Tensor:
        """[steps, lanes, width]."""
        bert, layout, ids = self.bert, batch.words, batch.word_ids - len(RESERVED)
        rows = tf.gather(bert.token_embedding.embeddings.value, tf.where(ids < 0, self.unknown, ids))
        step = tf.broadcast_to(tf.range(tf.shape(layout.segments)[0])[:, None], tf.shape(layout.segments))
        place = step - tf.gather(tf.math.unsorted_segment_min(step, layout.segments, layout.count + 1), layout.segments)
        states = tf.gather(rows * batch.word_values[:, None], layout.positions) + bert.segment_embedding.embeddings[0]
        states += tf.gather(bert.position_embedding.position_embeddings.value, place)
        states, segments = tf.transpose(bert.embeddings_layer_norm(states), [1, 0, 2]), tf.transpose(layout.segments)
        same_sentence = tf.cast(tf.equal(segments[:, :, None], segments[:, None, :]), tf.int32)  # [lanes, steps, steps]
        for layer in bert.transformer_layers:
            states = layer(states, attention_mask=same_sentence, training=False)
        return pass_.watch(self, tf.transpose(states, [1, 0, 2]), layout)


class Pretrained(Encoder):
    needs = ("text", "backbone")

    def __init__(self, blueprint: Blueprint) -> None:
        self.ids = ("user",) if blueprint.settings.user_attention else ()
        super().__init__(blueprint)
        assert isinstance(blueprint.schema.vocabulary, Pieces)
        self.backbone = Backbone(blueprint.schema.vocabulary)
        self.pool = Attention(blueprint, self.backbone.bert.hidden_dim, self.ids)
        self.sentences = Level(blueprint, Lstm(), self.backbone.bert.hidden_dim, True, self.ids)

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        ids = self.id_vectors(batch)
        sentences, word_attention = self.pool(self.backbone(batch, pass_), batch.words, ids, pass_)
        reviews, sentence_attention = self.sentences(sentences, batch.sentences, ids, pass_)
        return Encoding(reviews, word_attention, sentence_attention)
