"""What an encoder is."""

from typing import NamedTuple

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.models.module import Blueprint, Part, Pass


class Encoding(NamedTuple):
    vector: Tensor  # [reviews, width]
    word_attention: Tensor = None  # laid out as batch.words
    sentence_attention: Tensor = None  # laid out as batch.sentences


class Encoder(Part):
    needs: tuple[str, ...] = ("text", "vectors")
    scores_rounded = False  # whether a run scores its splits in the precision that it trains in
    batch_tokens = 9_000  # of a batch in bulk scoring
    # With several equal parts in the vector, the weight of the loss of a classifier on each part alone.
    view_weights: tuple[float, ...] = ()
    ids: tuple[str, ...] = ()  # of "user" and "product": those that it has vectors for
    width: int

    def __init__(self, blueprint: Blueprint) -> None:
        self.width = blueprint.settings.hidden_size
        for kind in self.ids:
            setattr(
                self,
                f"{kind}_embedding",
                blueprint.table(len(blueprint.schema.keys(f"{kind}s")), blueprint.settings.id_dim),
            )

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        raise NotImplementedError

    def id_vectors(self, batch: Batch) -> dict[str, Tensor]:
        return {kind: tf.gather(getattr(self, f"{kind}_embedding"), getattr(batch, kind)) for kind in self.ids}


def look_up(table: Tensor, batch: Batch) -> Tensor:
    """[rows, width]: the vectors that `batch.words.positions` points into."""
    return tf.gather(table, batch.word_ids) * batch.word_values[:, None]
