"""How `--backbone-reads sentences` reads: our own tokens and sentences, with each token split into pieces."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from hdsa.data.review import SEPARATOR
from hdsa.data.text.texts import UNKNOWN, Texts
from hdsa.data.text.tokenizer import unescape
from hdsa.data.text.vocabulary import RESERVED, Vocabulary


class SentencePieces(Vocabulary):
    def __init__(self, encode: Callable[[str], list[int]], opening: int, closing: int) -> None:
        super().__init__(RESERVED)
        self._opening, self._closing = opening, closing
        self._pieces = lru_cache(200_000)(lambda word: encode(unescape(word)) or [UNKNOWN])

    def _sentences(self, text: str) -> Iterator[list[list[int]]]:
        """Each sentence's pieces, word by word. [CLS] and [SEP] go with its first and last words."""
        for sentence in text.replace(" n't", "n 't").split(SEPARATOR):
            if words := list(map(self._pieces, sentence.split())):
                words[0] = [self._opening, *words[0]]
                words[-1] = [*words[-1], self._closing]
                yield words

    def index(self, texts: Sequence[str]) -> Texts:
        reviews = [[[piece for word in words for piece in word] for words in self._sentences(text)] for text in texts]
        sentences = [sentence for review in reviews for sentence in review]
        tokens = np.array([piece for sentence in sentences for piece in sentence], np.int32)
        return Texts(tokens, np.array(list(map(len, sentences)), int), np.array(list(map(len, reviews)), int))

    def word_places(self, texts: Sequence[str]) -> np.ndarray:
        counts = [len(word) for text in texts for words in self._sentences(text) for word in words]
        return np.repeat(np.arange(len(counts)), counts)
