"""Neural sentiment classification (Chen et al., EMNLP 2016), and its GRU twin HAN (Yang et al., NAACL 2016)."""

from hdsa.data.batch import Batch, Layout, Tensor
from hdsa.models.cells import Cell, Gru, Lstm
from hdsa.models.encoders.base import Encoder, Encoding, look_up
from hdsa.models.layers import Attention, MeanPool
from hdsa.models.module import Blueprint, Module, Pass
from hdsa.models.recurrent import Bidirectional, Rows


class Level(Module):
    """Reads each sequence in both directions, and pools it into one vector."""

    def __init__(self, plan: Blueprint, cell: Cell, inputs: int, attends: bool, ids: tuple[str, ...]) -> None:
        self.rnn = Bidirectional(plan, cell, inputs)
        self.pool = Attention(plan, plan.settings.hidden_size, ids) if attends else MeanPool()

    def __call__(self, inputs: Tensor, layout: Layout, ids: dict[str, Tensor], run: Pass) -> tuple[Tensor, Tensor]:
        return self.pool(self.rnn(run.dropout(inputs), layout, run), layout, ids, run)


def word_inputs(embedding: Tensor, batch: Batch, run: Pass) -> Tensor | Rows:
    return look_up(embedding, batch) if run.projections is None else Rows(embedding, batch.word_ids)


def read_hierarchy(levels: list[Level], words: Tensor, batch: Batch, ids: dict[str, Tensor], run: Pass) -> Encoding:
    sentences, word_attention = levels[0](words, batch.words, ids, run)  # [sentences, hidden]
    reviews, sentence_attention = levels[1](sentences, batch.sentences, ids, run)  # [reviews, hidden]
    return Encoding(reviews, word_attention, sentence_attention)


class Nscla(Encoder):
    cell: Cell = Lstm()
    attends = True

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self.word_embedding = plan.word_vectors()
        self.words = Level(plan, self.cell, plan.schema.emb_dim, self.attends, self.ids)
        self.sentences = Level(plan, self.cell, self.width, self.attends, self.ids)

    def __call__(self, batch: Batch, run: Pass) -> Encoding:
        words = word_inputs(self.word_embedding, batch, run)
        return read_hierarchy([self.words, self.sentences], words, batch, self.id_vectors(batch), run)


class Nsc(Nscla):
    attends = False


class Han(Nscla):
    cell = Gru()


class Nscua(Nscla):
    ids = ("user",)


class Nscpa(Nscla):
    ids = ("product",)


class Nscupa(Nscla):
    ids = ("user", "product")
