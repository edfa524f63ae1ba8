"""`hdsa.load`: everything that a trained run can do, on one object."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hdsa.data.readers import NoLabels, Request, read_reviews
from hdsa.data.readers.lines import is_live
from hdsa.data.review import Review
from hdsa.data.tables import repeatable
from hdsa.errors import HdsaError
from hdsa.inference.evaluation import Exam, evaluate
from hdsa.inference.explanation import Explanations, explanations, write_page
from hdsa.inference.export import export
from hdsa.inference.inputs import reviews_in_memory
from hdsa.inference.predictor import Predictor
from hdsa.inference.streams import read_bursts

log = logging.getLogger(__name__)


def _with_any_labels(request: Request, read: Callable[[Request], Iterable[Review]]) -> Request:
    """Asks for labels if the reviews have them. An explanation does not need them, so bad ones do not stop it."""
    try:
        deque(read(labelled := replace(request, labelled=True)), maxlen=0)
        return labelled
    except HdsaError as error:
        if request.reading.label_column:
            raise
        deque(read(request), maxlen=0)  # raises the error if the labels were not its cause
        if not isinstance(error, NoLabels):
            log.warning("Labels are not shown. %s", error)
        return request


class Model(Predictor):
    """A trained run. It predicts, evaluates and explains, on files and on reviews in memory, and it exports."""

    def evaluate(
        self,
        data: Any,
        split: str | None = None,
        *,
        labels: Any = None,
        users: Any = None,
        products: Any = None,
        features: Any = None,
        scale: int | str | None = None,
        label_map: str | None = None,
        errors: int = 0,
        against: str | Path | Model | None = None,
        data_dir: str = "data",
        cache_dir: str = "data/cache",
        **reading: Any,
    ) -> dict[str, Any]:
        """Scores a labelled file or table, texts with their `labels`, or a corpus's split (test by default).

        `scale` (5, or "0-4") or `label_map` ("1-2,4-5") say what the labels mean, where that is unclear.
        `errors` adds that many of the worst mistakes. `against` adds another run's scores, and the `difference`.
        """
        given = {"labels": labels, "users": users, "products": products, "features": features}
        beside = {name: repeatable(cells) for name, cells in given.items()}
        folders = {"data_dir": data_dir, "cache_dir": cache_dir}
        other = against if against is None or isinstance(against, Model) else Model(against, self.plugins)
        return evaluate(self, Exam(repeatable(data), split, scale, label_map, folders, beside, reading), errors, other)

    def explain(
        self,
        texts: Any,
        out: str | Path | None = None,
        *,
        labels: Any = None,
        users: Any = None,
        products: Any = None,
        features: Any = None,
        **reading: Any,
    ) -> Explanations:
        """Predictions with a weight for each sentence and token. The input is as for `predict`; `out` gets a page."""
        given = {"labels": labels, "users": users, "products": products, "features": features}
        texts, beside = repeatable(texts), {name: repeatable(cells) for name, cells in given.items()}

        def read(request: Request) -> list[Review]:
            return reviews_in_memory(texts, request, **beside)

        explained = explanations(self, read(_with_any_labels(self.request(**reading), read)))
        return write_page(self, explained, Path(out)) if out else Explanations(self, explained)

    def explain_file(self, file: str | Path, out: str | Path | None = None, **reading: Any) -> Iterable[dict[str, Any]]:
        """As `explain`, for each review of a file. Without a page, they stream."""
        path, request = Path(file), self.request(**reading)
        if is_live(path):  # it cannot be tried first
            request = replace(request, labelled=bool(request.reading.label_column))
        else:
            request = _with_any_labels(request, partial(read_reviews, path))
        explained = (row for burst in read_bursts(path, request) for row in explanations(self, burst))
        return write_page(self, explained, Path(out)) if out else explained

    def export(self, out: str | Path) -> None:
        """Writes a SavedModel that takes raw text, and its manifest.json, into a new folder."""
        export(self, out)


def load(
    run: str | Path,
    plugin: str | Path | Sequence[str | Path] = (),
    *,
    precision: str = "float32",
    threads: int | None = None,
) -> Model:
    """Loads a run's best model. One that was built with a plugin needs that file named again.

    With `precision="bfloat16"`, large jobs are faster on a CPU that has it, and a little less exact.
    """
    return Model(run, plugin, precision=precision, threads=threads)
