"""Which sentences and words decided a prediction, aligned with the text as it was written."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from hdsa.data.review import SEPARATOR, Review, chunks
from hdsa.data.text.texts import offsets
from hdsa.errors import HdsaError
from hdsa.files import atomic
from hdsa.inference.predictor import Predictor

MOST_ON_A_PAGE = 1000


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

    sentences = map(sentence, offsets(texts.sentence_lengths), texts.sentence_lengths, weights["sentences"])
    for place, (review, row) in enumerate(zip(chunk, model.rows(weights["logits"]), strict=True)):
        yield row | {
            "text": review.text,
            "measure": "attention" if model.attributor.attends else "gradient x input",
            "sentences": list(islice(sentences, texts.review_lengths[place])),
            "features": dict(zip(model.settings.features, weights["features"][place].tolist(), strict=True)),
        }


def explanations(model: Predictor, reviews: Iterable[Review]) -> Iterator[dict[str, Any]]:
    """Each review's prediction, with `sentences`: their `weight`, `tokens`, `token_weights` and `spans` in `text`."""
    if model.schema.vocabulary.sparse:
        raise HdsaError("This model reads libsvm features, which have no text to shade. Use `predict`.")
    for chunk in chunks(reviews, 256):
        yield from _explain_chunk(model, chunk)


def _for_page(explanation: dict[str, Any]) -> dict[str, Any]:
    """Cuts the text into lines of pieces, each with a shade from -1 to 1, or none where the model did not read it."""
    text, sentences, attends = explanation["text"], explanation["sentences"], explanation["measure"] == "attention"

    def pulls(sentence: dict[str, Any]) -> list[float]:
        return [weight * (sentence["weight"] if attends else 1) for weight in sentence["token_weights"]]

    def shown(start: int, end: int | None) -> str:
        return text[start:end].replace(SEPARATOR, "")

    strongest = max((abs(pull) for sentence in sentences for pull in pulls(sentence)), default=0) or 1
    heaviest = max((abs(sentence["weight"]) for sentence in sentences), default=0) or 1
    lines: list[dict[str, Any]] = [{"pieces": []}]
    place = 0
    for sentence in sentences:
        line = {"weight": sentence["weight"], "shade": sentence["weight"] / heaviest, "pieces": []}
        for (start, end), weight, pull in zip(
            sentence["spans"], sentence["token_weights"], pulls(sentence), strict=True
        ):
            if start >= place:  # windows may overlap
                (line["pieces"] or lines[-1]["pieces"]).append({"text": shown(place, start)})
                line["pieces"].append({"text": text[start:end], "weight": weight, "shade": pull / strongest})
                place = end
        lines.append(line)
    lines[-1]["pieces"].append({"text": shown(place, None)})
    return explanation | {"lines": [line for line in lines if any(piece["text"].strip() for piece in line["pieces"])]}


class Explanations(list[dict[str, Any]]):
    def __init__(self, model: Predictor, rows: Iterable[dict[str, Any]]) -> None:
        super().__init__(rows)


def write_page(model: Predictor, explained: Iterable[dict[str, Any]], out: Path) -> list[dict[str, Any]]:
    """Returns the explanations that it shows."""
    reviews = list(islice(explained, MOST_ON_A_PAGE + 1))
    if len(reviews) > MOST_ON_A_PAGE:
        raise HdsaError(f"A page holds at most {MOST_ON_A_PAGE:,} reviews. Give fewer, or use --json.")
    template = Environment(loader=PackageLoader("hdsa.inference", "."), autoescape=True).get_template(
        "explanation.html"
    )
    page = template.render(
        reviews=list(map(_for_page, reviews)),
        classes=model.classes,
        settings=model.settings,
        corpus=model.manifest["provenance"]["data"]["source"],
    )
    with atomic(out) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return reviews
