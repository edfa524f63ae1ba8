"""A pretrained transformer reads windows of whole sentences. Attention pools each window, and then the windows."""

from typing import Any, Literal

from hdsa.backend import tf
from hdsa.config import Declared, setting
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.text.backbone import open_weights
from hdsa.data.text.pieces import Pieces
from hdsa.data.text.vocabulary import RESERVED
from hdsa.errors import HdsaError
from hdsa.models.cells import Lstm
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.encoders.nsc import Level
from hdsa.models.layers import Attention
from hdsa.models.module import Blueprint, Pass
from hdsa.models.transformer import Transformer


class BackboneSettings(Declared):
    """Pretrained backbone"""

    backbone_layers: int | None = setting(
        None, "How many of its layers to keep, from the bottom. Default: two thirds, but at least 8.", "size", ge=1
    )
    frozen_layers: int | None = setting(
        None, "How many kept layers stay as they are, with the embeddings. Default: half. 0: train all.", ge=0
    )
    backbone_reads: Literal["windows", "sentences"] = setting(
        "windows", "sentences: each alone, lower-cased and under an LSTM, as in runs of hdsa 0.1.", "size"
    )


def _backbone(pieces: Pieces, settings: Any) -> Transformer:
    architecture, depth = pieces.architecture, pieces.architecture.depth
    by_sentence = settings.backbone_reads == "sentences"
    if by_sentence:  # those runs were trained with these, whatever the config said
        architecture = architecture.model_copy(update={"activation": "gelu_new", "layer_norm_eps": 1e-12})
    # The top layers serve the task that the model was pretrained for, and add little to ours.
    kept = settings.backbone_layers or (depth if by_sentence else max(2 * depth // 3, min(depth, 8)))
    frozen = kept // 2 if settings.frozen_layers is None else settings.frozen_layers
    if kept > depth:
        raise HdsaError(f"{settings.backbone} has {depth} layers. Lower --backbone-layers.")
    if frozen > kept:
        raise HdsaError(f"Only {kept} layers of {settings.backbone} are kept. Lower --frozen-layers.")
    return Transformer(architecture, open_weights(pieces.backbone), kept, frozen)


def _even_attention(blueprint: Blueprint, width: int, ids: tuple[str, ...]) -> Attention:
    """It starts out as a mean, so that its random weights do not disturb the backbone."""
    attention = Attention(blueprint, width, ids)
    attention.query.assign(1e-3 * attention.query)
    return attention


class Pretrained(Encoder):
    needs = ("text", "backbone")
    settings = BackboneSettings
    defaults = {
        "backbone": "intfloat/e5-small-v2",
        "max_sen_len": 128,
        "max_doc_len": 3,
        "hidden_size": 64,
        "batch_size": 16,
        "epochs": 2,
        "lr": 0.002,
        "backbone_lr": 0.08,
        "schedule": ("lr=0:0,0.1:1,1:0",),
        "average": 0,
        "ngram_weight": 0,
        "ordinal_weight": 0,
        "dropout": 0,
        "word_dropout": 0,
        "dev_reviews": 1000,
    }
    scores_rounded = True
    batch_tokens = 4096

    def __init__(self, blueprint: Blueprint) -> None:
        settings, pieces = blueprint.settings, blueprint.schema.vocabulary
        assert isinstance(pieces, Pieces)
        self.ids = ("user",) if settings.user_attention else ()
        super().__init__(blueprint)
        self.backbone, self.unknown, width = _backbone(pieces, settings), pieces.unknown, pieces.architecture.width
        self.pool = _even_attention(blueprint, width, self.ids)
        self.sentences: Level | None = None
        if settings.backbone_reads == "sentences":
            self.sentences = Level(blueprint, Lstm(), width, True, self.ids)
        else:
            self.window_pool, self.width = _even_attention(blueprint, width, self.ids), width

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        ids = self.id_vectors(batch)
        pieces = tf.where(batch.word_ids < len(RESERVED), self.unknown, batch.word_ids) - len(RESERVED)
        windows, word_attention = self.pool(self.backbone(pieces, batch.words, pass_), batch.words, ids, pass_)
        if self.sentences:
            reviews, window_attention = self.sentences(windows, batch.sentences, ids, pass_)
        else:
            reviews, window_attention = self._pool_windows(windows, batch, ids, pass_)
        return Encoding(reviews, word_attention, window_attention)

    def _pool_windows(
        self, windows: Tensor, batch: Batch, ids: dict[str, Tensor], pass_: Pass
    ) -> tuple[Tensor, Tensor]:
        """A window weighs its attention times its length, so that a short last one does not count as a full one."""
        layout = batch.sentences
        lengths = batch.words.sum(tf.ones_like(batch.words.segments, tf.float32))
        states = tf.gather(windows, layout.positions)  # [steps, lanes, width]
        weights = self.window_pool(states, layout, ids, pass_)[1] * tf.gather(lengths, layout.positions)
        weights /= tf.maximum(layout.spread(layout.sum(weights)), 1)
        return layout.sum(states * weights[..., None]), weights
