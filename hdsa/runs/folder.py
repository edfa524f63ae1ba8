"""A run's files. Nothing here needs TensorFlow."""

import json
import logging
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hdsa.data.schema import Schema
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden
from hdsa.files import PARTIAL, atomic, checksum, file_checksum, read_json, remove
from hdsa.runs import format1

log = logging.getLogger(__name__)

FORMAT = 2
KEPT_CHECKPOINTS = 3
LOCK = ".lock"
# What says which model the weights belong to. run.json stays first.
DESCRIPTION = ("run.json", "schema.json", "vocabulary.txt", "backbone")
# All that a run writes before its first checkpoint.
FIRST_FILES = (*DESCRIPTION, "metrics.jsonl", "importance.jsonl", "tensorboard")

type Arrays = dict[str, np.ndarray]


class RunBusy(HdsaError):
    pass


class Damaged(HdsaError):
    pass


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> Arrays:
    try:
        with path.open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise Damaged(f"{path}: the file is damaged ({error}). Restore it from a copy, or delete it.") from None


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = self.path / "run.json"
        self.best = self.path / "best.npz"
        self.metrics = self.path / "metrics.jsonl"
        self.result = self.path / "result.json"

    def scores(self, split: str) -> Path:
        return self.path / "scores" / f"{split}.npz"

    def stage(self, number: int) -> Path:
        """The model that an earlier stage kept. Stages count from 1."""
        return self.path / "stages" / f"{number}.npz"

    def checkpoint(self, step: int) -> Path:
        return self.path / "checkpoints" / f"step-{step:09}.npz"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.path.glob("checkpoints/step-*.npz"))

    def _files(self, *names: str) -> list[Path]:
        paths = [self.path / name for name in names]
        return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]

    def model_files(self) -> list[Path]:
        """All that `load` reads."""
        return self._files(*DESCRIPTION, self.best.name)

    def files_to_resume(self) -> list[Path]:
        """All that a run reads of its folder when it goes on."""
        return [*self.model_files(), *self._files("stages", self.result.name), *self.checkpoints()[-1:]]

    def read_manifest(self) -> dict[str, Any]:
        """The format version, the resolved settings, and checksums of code and data."""
        if not self.manifest.is_file():
            refuse_if_forbidden(self.manifest)
            raise bad_file(self.path, None, "this is not a run folder: it has no run.json. Name the --out of a run.")
        manifest = read_json(self.manifest, FORMAT)
        return manifest | {"settings": format1.settings(manifest["settings"])} if manifest["format"] == 1 else manifest

    def read_result(self) -> dict[str, Any]:
        result = read_json(self.result, FORMAT)
        return format1.result(result, self.best) if result["format"] == 1 else result

    def read_metrics(self) -> list[dict[str, Any]]:
        lines = self.metrics.read_text(encoding="utf-8").split("\n") if self.metrics.exists() else []
        return [json.loads(line) for line in lines[:-1]]  # the last is empty, or still being written

    def scored_epochs(self) -> int:
        return sum("dev" in line for line in self.read_metrics())

    def _meanings(self) -> dict[str, str]:
        """A checksum of each file that says what the weights' rows mean, whatever its line endings."""
        files = [self.path / "vocabulary.txt", self.path / "schema.json", *self.path.glob("backbone/*.json")]
        texts = {file: file.read_text("utf-8-sig", "replace") for file in files if file.exists()}
        return {file.relative_to(self.path).as_posix(): checksum(text.split()) for file, text in texts.items()}

    def save_weights(self, path: Path, arrays: Mapping[str, Any], state: Mapping[str, Any] | None = None) -> None:
        plain = {"format": FORMAT, "meanings": self._meanings(), **(state or {})}
        save_arrays(path, {**arrays, "state": np.array(json.dumps(plain).encode())})

    def read_weights(self, path: Path) -> tuple[Arrays, dict[str, Any]]:
        """The arrays and the plain state, once they are checked against the rest of the folder."""
        arrays = load_arrays(path)
        state = {"format": 1} | json.loads(arrays.pop("state", np.array("{}")).item())
        if state["format"] == 1:
            return format1.weights(arrays), state
        now = self._meanings()
        if changed := [name for name, then in state["meanings"].items() if now.get(name) != then]:
            cause = f"this is not the file that {path.name} was trained with. Restore both from one copy of the run."
            raise bad_file(self.path / changed[0], None, cause)
        return arrays, state

    def _checkpoint_of_best(self) -> Path | None:
        if checkpoints := self.checkpoints():
            path = self.checkpoint(self.read_weights(checkpoints[-1])[1]["progress"]["best_step"])
            return path if path.exists() else None
        return None

    def read_best(self) -> Arrays:
        try:
            return self.read_weights(self.best)[0]
        except Damaged, FileNotFoundError:
            fault = "the file is damaged" if self.best.exists() else "the file is missing"
        if self._checkpoint_of_best():
            raise Damaged(f"{self.best}: {fault}. `hdsa --out {self.path} --resume` makes it again from a checkpoint.")
        if self.best.exists() or self.result.exists():
            raise Damaged(f"{self.best}: {fault}. Restore it from a copy, or train again with a new --out.")
        raise bad_file(self.path, None, "the run has not finished an epoch, so it has no model. Use --resume.")

    def best_checksum(self) -> str:
        self.read_manifest()
        self.read_best()  # says what to do if there is no model
        return file_checksum(self.best)

    def mend_best(self) -> None:
        """Makes best.npz again if it is damaged or missing."""
        try:
            self.read_best()
        except Damaged:
            if not (checkpoint := self._checkpoint_of_best()):
                raise
            self.save_weights(self.best, scored_weights(self.read_weights(checkpoint)[0]))
            log.info("Made %s again from %s", self.best, checkpoint.name)
        except HdsaError:
            if self.best.exists():
                raise

    def read_model(self) -> tuple[Schema, Arrays]:
        weights = self.read_best()
        return Schema.load(self.path), weights

    def word_vector_width(self) -> int:
        return read_json(self.path / "schema.json")["emb_dim"]

    def read_stage(self, number: int) -> Arrays:
        if not (path := self.stage(number)).exists():
            remedy = "Restore it from a copy, or start a new run from this one with --checkpoint."
            raise Damaged(f"{path}: the file is missing, and the next stage depends on it. {remedy}")
        return self.read_weights(path)[0]

    def keep_stage(self, number: int) -> None:
        with atomic(self.stage(number)) as scratch:
            shutil.copyfile(self.best, scratch)

    def rewind(self, finished: int) -> None:
        """Reopens each stage that ended after the checkpoint that a run goes on from. It may now last longer."""
        numbers = [int(file.stem) for file in self.path.glob("stages/*.npz") if file.stem.isdecimal()]
        for number in sorted((number for number in numbers if number > finished), reverse=True):
            self.stage(number).replace(self.best)

    def save_checkpoint(self, arrays: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        progress = state["progress"]
        self.save_weights(self.checkpoint(progress["step"]), arrays, state)
        for old in set(self.checkpoints()[:-KEPT_CHECKPOINTS]) - {self.checkpoint(progress["best_step"])}:
            old.unlink()

    def _names(self) -> set[str]:
        return {file.name for file in self.path.glob("*") if not file.name.startswith((LOCK, PARTIAL))}

    def is_vacant(self) -> bool:
        """Whether there is nothing to lose: no file at all, or only a run that died before its first checkpoint."""
        if self.path.is_file():
            return False
        names = self._names() - ({"checkpoints"} if not any(self.path.glob("checkpoints/[!.]*")) else set())
        return not names or (
            names <= set(FIRST_FILES) and self.manifest.exists() and "provenance" in self.read_manifest()
        )

    def clear(self) -> None:
        """For a vacant folder. run.json goes last, since it shows that the rest is ours."""
        for name in reversed(FIRST_FILES):
            remove(self.path / name)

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


def scored_weights(checkpoint: Arrays) -> Arrays:
    """The weight average or, if the run keeps none, the weights."""
    average = {
        name.removeprefix("average/"): array for name, array in checkpoint.items() if name.startswith("average/")
    }
    return average or {
        name: array for name, array in checkpoint.items() if not name.startswith(("optimizer/", "stage/"))
    }
