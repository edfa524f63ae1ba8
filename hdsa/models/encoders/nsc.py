"""Neural sentiment classification (Chen et al., EMNLP 2016), and its GRU twin HAN (Yang et al., NAACL 2016)."""

from hdsa.data.batches.batch import Batch, Layout, Tensor
from hdsa.models.cells import Cell, Gru, Lstm
from hdsa.models.encoders.base import Encoder, Encoding, look_up
from hdsa.models.layers import Attention, MeanPool
from hdsa.models.module import Blueprint, Module, Pass
from hdsa.models.recurrent import Bidirectional, Rows


class Level(Module):
    """Reads each sequence in both directions, and pools it into one vector."""

    def __init__(self, blueprint: Blueprint, cell: Cell, inputs: int, attends: bool, ids: tuple[str, ...]) -> None:
        self.rnn = Bidirectional(blueprint, cell, inputs)
        self.pool = Attention(blueprint, blueprint.settings.hidden_size, ids) if attends else MeanPool()

    def __call__(
        self, inputs: Tensor, layout: Layout, ids: dict[str, Tensor], pass_: Pass, keys: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        return self.pool(self.rnn(pass_.dropout(inputs, keys), layout, pass_), layout, ids, pass_)


def word_inputs(embedding: Tensor, batch: Batch, pass_: Pass) -> Tensor | Rows:
    return look_up(embedding, batch) if pass_.projections is None else Rows(embedding, batch.word_ids)


def read_hierarchy(levels: list[Level], words: Tensor, batch: Batch, ids: dict[str, Tensor], pass_: Pass) -> Encoding:
    sentences, word_attention = levels[0](words, batch.words, ids, pass_, batch.word_ids)  # [sentences, hidden]
    reviews, sentence_attention = levels[1](
        sentences, batch.sentences, ids, pass_, batch.sentence_keys()
    )  # [reviews, hidden]
    return Encoding(reviews, word_attention, sentence_attention)


class Nscla(Encoder):
    cell: Cell = Lstm()
    attends = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.word_embedding = blueprint.word_vectors()
        self.words = Level(blueprint, self.cell, blueprint.schema.emb_dim, self.attends, self.ids)
        self.sentences = Level(blueprint, self.cell, self.width, self.attends, self.ids)

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        words = word_inputs(self.word_embedding, batch, pass_)
        return read_hierarchy([self.words, self.sentences], words, batch, self.id_vectors(batch), pass_)


class Nsc(Nscla):
    attends = False


class Han(Nscla):
    cell = Gru()


class Nscua(Nscla):
    ids = ("user",)
    needs = (*Nscla.needs, *ids)


class Nscpa(Nscla):
    ids = ("product",)
    needs = (*Nscla.needs, *ids)


class Nscupa(Nscla):
    ids = ("user", "product")
    needs = (*Nscla.needs, *ids)
