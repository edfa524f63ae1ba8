"""How text becomes numbers."""

from typing import Literal, Self

from pydantic import model_validator

from hdsa.config.declaration import setting
from hdsa.config.reading import CorpusSettings


class DataSettings(CorpusSettings):
    """Text and word vectors"""

    max_doc_len: int = setting(40, "Most sentences read of a review.", "size", ge=1, le=1000)
    max_sen_len: int = setting(50, "Most tokens in a sentence.", "size", ge=1, le=1000)
    long_text: Literal["wrap", "cut"] = setting(
        "wrap",
        "wrap: a long sentence goes on in the next, and a long review keeps its start and its end. "
        "cut: only their starts are read, as in the papers.",
        "size",
    )
    split_by_period: bool = setting(True, "Split into sentences. Off: into windows of --max-sen-len tokens.", "size")
    stride: int | None = setting(
        None, "Tokens from one window's start to the next. Default: --max-sen-len.", "size", ge=1
    )
    min_count: int = setting(2, "Training words seen fewer times than this are unknown.", ge=1)
    max_words: int = setting(50_000, "Most words in the vocabulary.", ge=1)
    embeddings: str | None = setting(None, "A word2vec or GloVe file, or 'published'. Default: train word2vec.", "file")
    words: Literal["training", "embeddings"] = setting(
        "training", "embeddings: the vocabulary is that whole file's, and other words are dropped.", "size"
    )
    emb_dim: int | None = setting(
        None,
        "Width of word vectors. Default: that of --embeddings, or 200, or 100 for little text.",
        "size",
        ge=1,
        le=4096,
    )
    word2vec: Literal["cbow", "skipgram"] | None = setting(
        None, "The word2vec model. Default: skipgram for up to 500,000 tokens, else cbow."
    )
    word2vec_epochs: int | None = setting(None, "Passes of word2vec. Default: more for less text.", ge=1)
    backbone: str | None = setting(None, "Hugging Face name or folder of the model for --encoder pretrained.", "size")
    threads: int | None = setting(None, "CPU threads. Default: all.", "incidental", ge=1)

    @model_validator(mode="after")
    def _windows_cover_the_text(self) -> Self:
        if self.stride and (self.split_by_period or self.stride > self.max_sen_len):
            raise ValueError("--stride needs --no-split-by-period, and is at most --max-sen-len")
        return self
