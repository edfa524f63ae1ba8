"""The word pieces of a pretrained backbone, in place of a vocabulary of words."""

import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hdsa.data.review import SEPARATOR
from hdsa.data.text.texts import UNKNOWN, Texts
from hdsa.data.text.tokenizer import unescape
from hdsa.data.text.vocabulary import RESERVED, Vocabulary
from hdsa.errors import HdsaError, bad_file
from hdsa.files import read_json

DESCRIPTION, WEIGHTS = ("config.json", "tokenizer.json"), "model.safetensors"


def _require_extra() -> None:
    if not all(map(find_spec, ["keras_hub", "tokenizers"])):
        raise HdsaError('--encoder pretrained needs more packages. In the clone, run: pip install ".[pretrained]"')


def find_backbone(name: str, longest_sentence: int) -> Path:
    """The folder with a Hugging Face BERT model, downloaded if `name` is not one."""
    _require_extra()
    folder = Path(name)
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        try:
            folder = Path(snapshot_download(name, allow_patterns=[*DESCRIPTION, WEIGHTS]))
        except Exception as error:
            cause = f"it is no folder, and Hugging Face did not serve it ({type(error).__name__}). Check --backbone."
            raise bad_file(name, None, cause) from None
    if missing := [file for file in (*DESCRIPTION, WEIGHTS) if not (folder / file).exists()]:
        raise bad_file(name, None, f"the model has no {missing[0]}. Choose a BERT model that has one.")
    config = read_json(folder / "config.json")
    if config.get("model_type") != "bert":
        raise bad_file(name, None, f"its model_type is {config.get('model_type')}. Choose a model of type bert.")
    if longest_sentence > (most := config["max_position_embeddings"]):
        raise bad_file(name, None, f"it reads at most {most} pieces. Lower --max-sen-len.")
    return folder


class Pieces(Vocabulary):
    """A piece's id is the backbone's, plus the reserved rows."""

    def __init__(self, backbone: Path) -> None:
        _require_extra()
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(backbone / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self.backbone, self._tokenizer = backbone, tokenizer.compile()
        ids = self._tokenizer.get_vocab()
        super().__init__([*RESERVED, *sorted(ids, key=ids.__getitem__)])
        self._opening, self._closing = (piece + len(RESERVED) for piece in self._tokenizer.encode("").ids)
        self._pieces = lru_cache(200_000)(self._split)

    def _split(self, word: str) -> list[int]:
        encoding = self._tokenizer.encode(unescape(word), add_special_tokens=False, encode_special_tokens=True)
        return [piece + len(RESERVED) for piece in encoding.ids] or [UNKNOWN]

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

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "backbone").mkdir(exist_ok=True)
        for file in DESCRIPTION:
            shutil.copyfile(self.backbone / file, folder / "backbone" / file)
