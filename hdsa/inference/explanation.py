"""Which sentences and words decided a prediction, aligned with the text as it was written."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, Template

from hdsa import files
from hdsa.data.review import SEPARATOR, Review, chunks
from hdsa.data.text.spans import visible
from hdsa.data.text.texts import offsets
from hdsa.errors import HdsaError
from hdsa.inference.predictor import Predictor

MOST_ON_A_PAGE, MOST_IN_A_NOTEBOOK = 1000, 50


class _Legend(NamedTuple):
    """What a page tells of the model. Plain values, so that an explanation does not keep its model alive."""

    model: str
    classes: list[Any]

    @classmethod
    def of(cls, model: Predictor) -> _Legend:
        corpus = model.manifest["provenance"]["data"]["source"]
        name = corpus["name"] + " (synthetic)" * bool(corpus.get("synthetic"))
        return cls(f"{model.settings.encoder} with {model.settings.method}, trained on {name}", model.classes)


class Explanation(dict[str, Any]):
    """One review's prediction and weights. In a notebook it shows as shaded text."""

    def __init__(self, model: Predictor, row: dict[str, Any]) -> None:
        super().__init__(row)
        self._legend = _Legend.of(model)

    def _repr_html_(self) -> str:
        return _html(self._legend, [self])


class Explanations(list[Explanation]):
    """A list that shows as shaded text in a notebook."""

    def __init__(self, model: Predictor, rows: Iterable[dict[str, Any]]) -> None:
        super().__init__(Explanation(model, row) for row in rows)
        self._legend = _Legend.of(model)

    def _repr_html_(self) -> str:
        return _html(self._legend, self[:MOST_IN_A_NOTEBOOK], more=len(self[MOST_IN_A_NOTEBOOK:]))


def _explain_chunk(model: Predictor, chunk: list[Review]) -> Iterator[dict[str, Any]]:
    examples = model.index(chunk).examples
    texts, weights = examples.texts, model.attributor(examples)
    flat, spans, word_places = model.schema.vocabulary.align(chunk, model.settings)

    def sentence(start: int, length: int, weight: float) -> dict[str, Any]:
        # A word that the model reads in several pieces gets their sum.
        places, piece_of = np.unique(word_places[start : start + length], return_inverse=True)
        return {
            "weight": float(weight),
            "tokens": [flat[place] for place in places],
            "token_weights": np.bincount(piece_of, weights["words"][start : start + length]).tolist(),
            "spans": [spans[place] for place in places],
        }

    sentences = map(
        sentence, offsets(texts.sentence_lengths), texts.sentence_lengths, weights["sentences"], strict=True
    )
    for place, (review, row) in enumerate(zip(chunk, model.rows(weights["logits"]), strict=True)):
        yield row | {
            **({} if review.label is None else {"label": review.label}),
            "text": review.text,
            "measure": "attention" if model.attributor.attends else "gradient x input",
            "sentences": list(islice(sentences, texts.review_lengths[place])),
            "features": dict(zip(model.settings.features, weights["features"][place].tolist(), strict=True)),
        }


def explanations(model: Predictor, reviews: Iterable[Review]) -> Iterator[Explanation]:
    """Each review's prediction, with `sentences`: their `weight`, `tokens`, `token_weights` and `spans` in `text`."""
    if model.schema.vocabulary.sparse:
        raise HdsaError("This model reads libsvm features, which have no text to shade. Use `predict`.")
    for chunk in chunks(reviews, 256):
        yield from (Explanation(model, row) for row in _explain_chunk(model, chunk))


def _for_page(explanation: dict[str, Any]) -> dict[str, Any]:
    """Cuts the text into lines of pieces, each with a shade from -1 to 1, or none where the model did not read it."""
    text, sentences, attends = explanation["text"], explanation["sentences"], explanation["measure"] == "attention"

    def pulls(sentence: dict[str, Any]) -> list[float]:
        return [weight * (sentence["weight"] if attends else 1) for weight in sentence["token_weights"]]

    def shown(start: int, end: int | None) -> str:
        return text[start:end].replace(SEPARATOR, "")

    strongest = max((abs(pull) for sentence in sentences for pull in pulls(sentence)), default=0) or 1
    heaviest = max((abs(sentence["weight"]) for sentence in sentences), default=0) or 1
    lines: list[dict[str, Any]] = []

    def between_sentences(gap: str, line: dict[str, Any]) -> None:
        """Text that was not read gets a line of its own. Mere markup stays beside a sentence."""
        if visible(gap)[0].strip():
            lines.append({"pieces": [{"text": gap}]})
        else:
            (lines[-1] if lines else line)["pieces"].append({"text": gap})

    place = 0
    for sentence in sentences:
        line = {"weight": sentence["weight"], "shade": sentence["weight"] / heaviest, "pieces": []}
        words = zip(sentence["spans"], sentence["token_weights"], pulls(sentence), strict=True)
        for (start, end), weight, pull in words:
            if start < place:  # windows may overlap
                continue
            if line["pieces"]:
                line["pieces"].append({"text": shown(place, start)})
            else:
                between_sentences(shown(place, start), line)
            line["pieces"].append({"text": text[start:end], "weight": weight, "shade": pull / strongest})
            place = end
        lines.append(line)
    between_sentences(shown(place, None), {"pieces": []})
    return explanation | {"lines": [line for line in lines if line["pieces"]]}


@cache
def _template() -> Template:
    return Environment(loader=PackageLoader("hdsa.inference", "."), autoescape=True).get_template("explanation.html")


def _html(legend: _Legend, reviews: Sequence[dict[str, Any]], whole_page: bool = False, more: int = 0) -> str:
    return _template().render(reviews=list(map(_for_page, reviews)), legend=legend, whole_page=whole_page, more=more)


def write_page(model: Predictor, explained: Iterable[dict[str, Any]], out: Path) -> Explanations:
    """Returns the explanations that it shows."""
    files.require_page_or_nothing(out)  # before the work
    reviews = Explanations(model, islice(explained, MOST_ON_A_PAGE + 1))
    if len(reviews) > MOST_ON_A_PAGE:
        raise HdsaError(f"A page holds at most {MOST_ON_A_PAGE:,} reviews. Give fewer, or use --json.")
    files.write_page(out, _html(_Legend.of(model), reviews, whole_page=True))
    return reviews
