"""The word pieces of a pretrained backbone, in place of a vocabulary of words. A "sentence" here is a window."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.data.review import Review
from hdsa.data.text.backbone import CONFIG, TOKENIZER, Architecture, require_extra
from hdsa.data.text.sentence_pieces import SentencePieces
from hdsa.data.text.spans import spans_of
from hdsa.data.text.texts import Texts
from hdsa.data.text.tokenizer import cleaned, unescape
from hdsa.data.text.vocabulary import RESERVED, Alignment, Indexed, Vocabulary, words_of
from hdsa.data.text.windows import windows
from hdsa.errors import HdsaError, bad_file

DESCRIPTION = CONFIG, TOKENIZER
_STOPS = tuple(".!?\u2026\u3002\uff01\uff1f\u061f\u0964")
# The spaces that Penn Treebank tokens add: before clitics and closing marks, and after opening ones.
_ADDED_SPACE = re.compile(r" (?=(?:n't|'s|'m|'d|'re|'ve|'ll|[.,;:!?%]+|''|-r[rsc]b-) )|(?<= ``) |(?<=-l[rsc]b-) ")
_ESCAPED = re.compile(r"``|''|-[lr][rsc]b-")
# What `explain` shades. Chinese and Japanese have no spaces, so there it is a character.
_WORD = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]+(?:['\u2019][a-zA-Z]+)?|\S")
_CONTEXT = 120  # characters: more than a word has


def _as_written(reviews: Sequence[Review]) -> list[str]:
    """Raw text without its markup, and tokens joined up again."""

    def joined(tokens: str) -> str:
        text = _ADDED_SPACE.sub("", f" {' '.join(words_of(tokens, sparse=False))} ")
        return _ESCAPED.sub(lambda found: unescape(found[0]), text)

    raw = iter(cleaned([review.text for review in reviews if review.form == "raw"]))
    return [(next(raw) if review.form == "raw" else joined(review.text)).strip() for review in reviews]


class Pieces(Vocabulary):
    """A piece's id is the backbone's, plus the reserved rows."""

    def __init__(self, backbone: Path) -> None:
        require_extra()
        from tokenizers import Tokenizer

        self.backbone, self.architecture = backbone, Architecture.read(backbone)
        try:
            tokenizer = Tokenizer.from_file(str(backbone / TOKENIZER))
        except Exception as error:  # the library raises nothing narrower
            raise bad_file(backbone / TOKENIZER, None, f"not a tokenizer ({error}). Download it again.") from None
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        ids, marks = self._tokenizer.get_vocab(), self._tokenizer.encode("").ids
        if len(marks) != 2 or max(ids.values()) >= self.architecture.vocab_size:
            cause = f"it does not suit the model in {CONFIG}. Use the tokenizer that the model was trained with."
            raise bad_file(backbone / TOKENIZER, None, cause)
        super().__init__([*RESERVED, *sorted(ids, key=ids.__getitem__)])
        self.unknown = ids.get("[UNK]", ids.get("<unk>", 0)) + len(RESERVED)
        self._opening, self._closing = (piece + len(RESERVED) for piece in marks)
        self._by_sentence = SentencePieces(self._encode, self._opening, self._closing)
        self._is_stop = cache(lambda piece: self._tokenizer.decode([piece - len(RESERVED)]).endswith(_STOPS))

    def _encode(self, text: str) -> list[int]:
        """A "[SEP]" in a review is text like any other."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return [piece + len(RESERVED) for piece in encoding.ids]

    def _windows(self, pieces: list[int], settings: Any) -> list[range]:
        if settings.max_sen_len < 3:
            raise HdsaError("A window holds two marks beside its word pieces. Raise --max-sen-len to 3 or more.")
        stops = [place for place, piece in enumerate(pieces, 1) if self._is_stop(piece)]
        return windows(stops, len(pieces), settings.max_sen_len - 2, settings.max_doc_len)

    def read(self, reviews: Sequence[Review], settings: Any) -> Indexed:
        read = self._by_sentence.read if settings.backbone_reads == "sentences" else self._read_windows
        indexed = read(reviews, settings)
        # A token with a value gets a row of its own in a batch, where the transformer keeps its state.
        return indexed._replace(texts=replace(indexed.texts, values=np.ones(len(indexed.texts.tokens), np.float32)))

    def _read_windows(self, reviews: Sequence[Review], settings: Any) -> Indexed:
        marked: list[list[int]] = []
        counts = np.zeros((len(reviews), 4), int)
        for row, pieces in enumerate(map(self._encode, _as_written(reviews))):
            kept = self._windows(pieces, settings)
            marked += [[self._opening, *pieces[window.start : window.stop], self._closing] for window in kept]
            counts[row] = len(kept), len(pieces), pieces.count(self.unknown), len(pieces) - sum(map(len, kept))
        texts = Texts(np.fromiter(chain(*marked), np.int32), np.array(list(map(len, marked)), int), counts[:, 0])
        return Indexed(texts, *counts.T[1:])

    def _piece_ends(self, text: str, words: list[str]) -> np.ndarray:
        """How many pieces the text has up to the end of each word. The tokenizer tells no offsets."""
        added, start = [], 0
        for word in words:
            end, context = text.find(word, start) + len(word), max(start - _CONTEXT, 0)
            added.append(len(self._encode(text[context:end])) - len(self._encode(text[context:start])))
            start = end
        return np.minimum.accumulate(np.cumsum(added)[::-1])[::-1]  # a later word may merge with earlier ones

    def align(self, reviews: Sequence[Review], settings: Any) -> Alignment:
        if settings.backbone_reads == "sentences":
            return self._by_sentence.align(reviews, settings)
        all_words: list[str] = []
        spans, word_of_token = [], []
        for review, text in zip(reviews, _as_written(reviews), strict=True):
            raw = review.form == "raw"
            words = _WORD.findall(text) if raw else list(map(unescape, words_of(review.text, sparse=False)))
            ends = self._piece_ends(text, words)[:-1]
            for window in self._windows(self._encode(text), settings):
                # The two marks go with the window's first and last words.
                word_of_token += list(len(all_words) + ends.searchsorted([window[0], *window, window[-1]], "right"))
            spans += spans_of(review.text, [word.lower() for word in words], raw)
            all_words += words
        return Alignment(all_words, spans, np.array(word_of_token, int))

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "backbone").mkdir(exist_ok=True)
        for file in DESCRIPTION:
            shutil.copyfile(self.backbone / file, folder / "backbone" / file)
