"""Weights on disk: a run, one of its checkpoints, or any TensorFlow checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdsa.errors import bad_file
from hdsa.runs.folder import RunFolder, load_arrays


@dataclass(frozen=True)
class Weights:
    arrays: dict[str, np.ndarray]
    run: RunFolder | None  # which knows the key of each table row

    @classmethod
    def open(cls, location: str | Path) -> "Weights":
        path = Path(location)
        if path.suffix == ".npz" and path.is_file():
            folder = path.absolute().parent
            run = RunFolder(folder.parent if folder.name == "checkpoints" else folder)
            run.read_manifest()
            return cls({name: array for name, array in load_arrays(path).items() if name != "state"}, run)
        if (run := RunFolder(path)).manifest.exists():
            run.read_manifest()
            return cls(run.read_best(), run)
        return cls(_read_tensorflow(path), None)


def _read_tensorflow(path: Path) -> dict[str, np.ndarray]:
    from hdsa.backend import tf

    prefix = path.with_suffix("") if path.suffix in (".index", ".meta") or path.suffix.startswith(".data-") else path
    if (path / "saved_model.pb").exists():
        prefix = path / "variables" / "variables"
    try:
        reader = tf.train.load_checkpoint(str(prefix))
        kinds = reader.get_variable_to_dtype_map()
        return {name: np.asarray(reader.get_tensor(name)) for name in sorted(kinds) if kinds[name] != tf.string}
    except (ValueError, RuntimeError, tf.errors.OpError):
        cause = (
            "this is neither a run folder nor a TensorFlow checkpoint. Give a run, or a prefix such as model.ckpt-100."
        )
        raise bad_file(path, None, cause) from None
