"""`hdsa.load`: everything that a trained run can do, on one object."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hdsa.data.readers import read_reviews
from hdsa.inference.explanation import explanations, write_page
from hdsa.inference.export import export
from hdsa.inference.predictor import Predictor


class Model(Predictor):
    def evaluate(self, data: str | Path, split: str | None = None, **options: Any) -> dict[str, Any]:
        """Scores a labelled file, or a corpus's split (test by default). `options` are those of `hdsa evaluate`."""
        from hdsa.inference.evaluation import evaluate  # scikit-learn takes a second to import

        return evaluate(self, data, split, **options)

    def explain(self, texts: Iterable[str], out: str | Path | None = None, **inputs: Any) -> list[dict[str, Any]]:
        """Predictions with a weight for each sentence and token. `inputs` are as for `predict`; `out` gets a page."""
        explained = list(explanations(self, self.reviews(texts, **inputs)))
        if out:
            write_page(self, explained, Path(out))
        return explained

    def explain_file(self, file: str | Path, out: str | Path | None = None, **reading: Any) -> Iterable[dict[str, Any]]:
        """As `explain`, for each review of a file. Without a page, they stream."""
        explained = explanations(self, read_reviews(Path(file), self.request(**reading)))
        return write_page(self, explained, Path(out)) if out else explained

    def export(self, out: str | Path) -> None:
        """Writes a SavedModel that takes raw text, and its manifest.json, into a new folder."""
        export(self, out)


def load(run: str | Path, plugin: str | Path | Sequence[str | Path] = ()) -> Model:
    """Loads a run's best model. One that was built with a plugin needs that file named again."""
    return Model(run, plugin)
