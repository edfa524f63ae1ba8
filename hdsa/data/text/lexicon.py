"""The vocabulary and its word vectors, made from training text alone and cached by it."""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hdsa.backend import load_tensorflow
from hdsa.config import DataSettings
from hdsa.data.cache import cached
from hdsa.data.corpus import published
from hdsa.data.corpus.sources import Sources
from hdsa.data.corpus.splits import Split
from hdsa.data.review import chunks
from hdsa.data.text.backbone import WEIGHTS, find_backbone
from hdsa.data.text.pieces import DESCRIPTION, Pieces
from hdsa.data.text.tokenizer import tokenised
from hdsa.data.text.vector_files import read_vectors
from hdsa.data.text.vocabulary import RESERVED, Vocabulary, words_of
from hdsa.devices import cores
from hdsa.errors import HdsaError, bad_file
from hdsa.files import checksum, file_checksum

log = logging.getLogger(__name__)


class Word2vecRecipe(NamedTuple):
    model: str
    width: int
    tokens: int  # to read, over all passes
    most_passes: int


# Skip-gram gets more out of little text, at four times the cost.
FOR_LITTLE_TEXT = Word2vecRecipe("skipgram", 100, 3_000_000, 20)
FOR_MUCH_TEXT = Word2vecRecipe("cbow", 200, 30_000_000, 12)
LITTLE_TEXT = 500_000  # tokens


@dataclass(frozen=True)
class Lexicon:
    vocabulary: Vocabulary
    vectors: np.ndarray | None  # [words, width]
    record: dict[str, Any]

    def extended(self, words: Sequence[str]) -> Lexicon:
        """With these words too. The vectors of those that it lacked are zero, until they are restored."""
        added = [word for word in words if word not in self.vocabulary.ids]
        vocabulary = Vocabulary([*self.vocabulary.words, *added], self.vocabulary.sparse)
        return Lexicon(
            vocabulary, None if self.vectors is None else np.pad(self.vectors, [[0, len(added)], [0, 0]]), self.record
        )


class _EveryWord:
    def __contains__(self, word: object) -> bool:
        return True


def _count_words(splits: Sequence[Split], sparse: bool, text_file: Path) -> Counter[str]:
    """Also writes the text out, one review a line, as word2vec reads it."""
    counts = Counter[str]()
    with text_file.open("w", encoding="utf-8") as file:
        for split in splits:
            for chunk in chunks(split.reviews()):
                for text in tokenised(chunk):
                    words = words_of(text, sparse)
                    counts.update(words)
                    file.write(" ".join(words) + "\n")
    return counts


def _word2vec(text_file: Path, counts: dict[str, int], total: int, settings: DataSettings) -> dict[str, np.ndarray]:
    from gensim.models import Word2Vec

    recipe = FOR_LITTLE_TEXT if total <= LITTLE_TEXT else FOR_MUCH_TEXT
    epochs = settings.word2vec_epochs or int(np.clip(round(recipe.tokens / total), 2, recipe.most_passes))
    kind, width = settings.word2vec or recipe.model, settings.emb_dim or recipe.width
    log.info("Training word2vec (%s, %d wide): %d passes over %s tokens", kind, width, epochs, f"{total:,}")
    # It repeats exactly only with one worker.
    workers = 1 if total <= LITTLE_TEXT else cores(settings.threads)
    model = Word2Vec(vector_size=width, sg=kind == "skipgram", min_count=1, workers=workers)
    model.build_vocab_from_freq(counts)
    with ThreadPoolExecutor(1) as meanwhile:  # the records that come next need TensorFlow, which is slow to import
        meanwhile.submit(load_tensorflow)
        model.train(corpus_file=str(text_file), total_words=total, epochs=epochs)
    return dict(zip(counts, _standardised(model.wv[list(counts)]), strict=True))


def _standardised(vectors: np.ndarray) -> np.ndarray:
    """Rows are in order of frequency. Word2vec's share a large mean and grow with frequency, which slows learning."""
    centred = vectors - vectors[:2000].mean(0)
    return 0.5 * centred / (np.sqrt((centred**2).mean(1, keepdims=True)) + 1e-12)


def _table(words: list[str], known: dict[str, np.ndarray]) -> np.ndarray:
    """Reserved rows are zero. Words without a vector get a small random one."""
    rows = np.array([known[word] for word in words if word in known])
    table = np.random.default_rng(0).normal(0, 0.1 * rows.std(), (len(words), rows.shape[1])).astype(np.float32)
    table[[word in known for word in words]] = rows
    table[: len(RESERVED)] = 0
    return table


def _embeddings_file(settings: DataSettings) -> Path | None:
    if settings.embeddings == "published":
        published.download([published.VECTORS], Path(settings.data_dir))
        return Path(settings.data_dir) / published.VECTORS
    return Path(settings.embeddings) if settings.embeddings else None


def build_lexicon(sources: Sources, settings: DataSettings, with_vectors: bool) -> Lexicon:
    if settings.backbone:
        backbone = find_backbone(settings.backbone, settings.max_sen_len)
        sums = [file_checksum(backbone / file) for file in (*DESCRIPTION, WEIGHTS)]
        return Lexicon(
            Pieces(backbone), None, {"recipe": checksum(sums), "checksum": sums[-1], "matches_published": None}
        )
    splits = sources.training_text()
    # In order of content, so that both directions of a domain pair share one table.
    by_text = dict(sorted({split.survey.text_checksum: split for split in splits}.items()))
    sparse = "sparse" in splits[0].survey.has
    file = _embeddings_file(settings) if with_vectors else None
    file_sum = file and (file_checksum(file) if sources.embeddings == "published" else sources.embeddings)

    def build_from_file(folder: Path) -> None:
        known = read_vectors(Path(str(file)), _EveryWord())
        Vocabulary(words := [*RESERVED, *known]).save(folder)
        np.save(folder / "vectors.npy", _table(words, known))

    def build(folder: Path) -> None:
        text_file = folder / "text.txt"
        counts = _count_words(list(by_text.values()), sparse, text_file)
        known = read_vectors(file, counts) if file else {}
        kept = [(word, count) for word, count in counts.most_common() if count >= settings.min_count or word in known]
        frequent = dict(kept[: settings.max_words])
        if not frequent:
            raise HdsaError(f"No training word occurs {settings.min_count} times. Give more text, or --min-count 1.")
        words = [*RESERVED, *frequent]
        Vocabulary(words).save(folder)
        if with_vectors:
            known = known or _word2vec(text_file, frequent, counts.total(), settings)
            np.save(folder / "vectors.npy", _table(words, known))
        text_file.unlink()

    recipe = file_sum or [settings.emb_dim, settings.word2vec, settings.word2vec_epochs]
    key = [list(by_text), settings.min_count, settings.max_words, with_vectors and recipe]
    whole_file = file and settings.words == "embeddings"
    key = [file_sum] if whole_file else key
    folder = cached(settings.cache_dir, "words", key, build_from_file if whole_file else build)
    vectors = np.load(folder / "vectors.npy") if with_vectors else None
    if file and vectors is not None and settings.emb_dim not in (None, vectors.shape[1]):
        raise bad_file(file, None, f"its vectors are {vectors.shape[1]} wide. Leave --emb-dim {settings.emb_dim} out.")
    record = {
        "recipe": checksum(key),
        "checksum": file_checksum(folder / "vectors.npy") if with_vectors else None,
        "matches_published": file_sum == published.checksums()[published.VECTORS] if file else None,
    }
    return Lexicon(Vocabulary.load(folder, sparse), vectors, record)
