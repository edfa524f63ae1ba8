"""A run's files. Nothing here needs TensorFlow."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hdsa.errors import HdsaError, bad_file
from hdsa.files import PARTIAL, atomic, read_json, remove
from hdsa.runs import format1_backbone

FORMAT = 1
KEPT_CHECKPOINTS = 3
LOCK = ".lock"


class RunBusy(HdsaError):
    pass


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise bad_file(path, None, f"the file is damaged ({error}). Restore it from a copy, or delete it.") from None


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = self.path / "run.json"
        self.best = self.path / "best.npz"
        self.metrics = self.path / "metrics.jsonl"
        self.result = self.path / "result.json"

    def read_manifest(self) -> dict[str, Any]:
        """The format version, the resolved settings, and checksums of code and data."""
        if not self.manifest.is_file():
            raise bad_file(self.path, None, "this is not a run folder: it has no run.json. Name the --out of a run.")
        manifest = read_json(self.manifest, FORMAT)
        return manifest | {"settings": format1_backbone.settings(manifest["settings"])}

    def read_best(self) -> dict[str, np.ndarray]:
        if not self.best.exists():
            raise bad_file(self.path, None, "the run has not finished an epoch, so it has no model. Use --resume.")
        return format1_backbone.arrays(load_arrays(self.best))

    def read_metrics(self) -> list[dict[str, Any]]:
        lines = self.metrics.read_text(encoding="utf-8").split("\n") if self.metrics.exists() else []
        return [json.loads(line) for line in lines[:-1]]  # the last is empty, or still being written

    def scores(self, split: str) -> Path:
        return self.path / "scores" / f"{split}.npz"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.path.glob("checkpoints/step-*.npz"))

    def save_checkpoint(self, step: int, arrays: Mapping[str, Any]) -> None:
        save_arrays(self.path / "checkpoints" / f"step-{step:09}.npz", arrays)
        for old in self.checkpoints()[:-KEPT_CHECKPOINTS]:
            old.unlink()

    def is_vacant(self) -> bool:
        return not self.path.exists() or (
            self.path.is_dir() and all(file.name.startswith((LOCK, PARTIAL)) for file in self.path.iterdir())
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout:
            raise RunBusy(
                f"Another process is training into {self.path}. Wait for it, or name another --out."
            ) from None
        with lock:
            for abandoned in list(self.path.rglob(f"{PARTIAL}*")):
                remove(abandoned)
            yield
