"""Weights on disk: a run, one of its checkpoints, or any TensorFlow checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdsa.errors import bad_file
from hdsa.runs.folder import RunFolder


@dataclass(frozen=True)
class Weights:
    arrays: dict[str, np.ndarray]
    run: RunFolder | None  # which knows the key of each table row

    @classmethod
    def open(cls, location: str | Path) -> Weights:
        path = Path(location)
        if not (run := run_of(path)):
            return cls(_read_tensorflow(path), None)
        run.read_manifest()
        return cls(run.read_weights(path)[0] if path.is_file() else run.read_best(), run)


def run_of(path: Path) -> RunFolder | None:
    """The run that `path` is, or is a file of."""
    if path.suffix == ".npz" and path.is_file():
        folder = path.absolute().parent
        nested = folder.name in ("checkpoints", "stages") and not RunFolder(folder).manifest.exists()
        return RunFolder(folder.parent if nested else folder)
    return RunFolder(path) if RunFolder(path).manifest.exists() else None


def _read_tensorflow(path: Path) -> dict[str, np.ndarray]:
    from hdsa.backend import tf

    prefix = path.with_suffix("") if path.suffix in (".index", ".meta") or path.suffix.startswith(".data-") else path
    if (path / "saved_model.pb").exists():
        prefix = path / "variables" / "variables"
    try:
        reader = tf.train.load_checkpoint(str(prefix))
        kinds = reader.get_variable_to_dtype_map()
        return {name: np.asarray(reader.get_tensor(name)) for name in sorted(kinds) if kinds[name] != tf.string}
    except ValueError, RuntimeError, tf.errors.OpError:
        cause = (
            "this is neither a run folder nor a TensorFlow checkpoint. Give a run, or a prefix such as model.ckpt-100."
        )
        raise bad_file(path, None, cause) from None
