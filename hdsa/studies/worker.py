"""A worker claims one Optuna trial at a time: a run of a grid, or a draw of a search.

Run folders say what is done. The study says what is being done, since a trial whose heartbeat stops is failed.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from filelock import FileLock
from optuna.trial import FrozenTrial, TrialState

from hdsa.files import read_json
from hdsa.runs.folder import RunFolder
from hdsa.studies.launcher import RunCutOff, RunFailed, launch
from hdsa.studies.spec import Spec

log = logging.getLogger(__name__)

MOST_CUT_OFFS = 3
WAIT_SECONDS = 1.0


@dataclass
class Shared:
    """What the workers of one command have in common."""

    spec: Spec
    folder: Path
    overrides: dict[str, Any]  # the threads that each run gets
    failures: dict[str, str] = field(default_factory=dict)
    cut_offs: Counter[str] = field(default_factory=Counter)
    stopping: threading.Event = field(default_factory=threading.Event)

    def lock(self) -> FileLock:
        return FileLock(self.folder / "sweep.lock")


class Worker:
    """For a grid. A task is a run's name."""

    def __init__(self, shared: Shared, study: optuna.Study, device: str | None) -> None:
        self.shared, self.spec, self.study, self.device = shared, shared.spec, study, device
        self.runs = self.spec.runs()

    def next_task(self, trials: list[FrozenTrial]) -> Any:
        claimed = {trial.user_attrs.get("task") for trial in trials if trial.state == TrialState.RUNNING}
        free = (name for name in self.runs if name not in claimed and name not in self.shared.failures)
        return next((name for name in free if not RunFolder(self.shared.folder / name).result.exists()), None)

    def do(self, trial: optuna.Trial, task: Any) -> float:
        return self.train(task, self.runs[task])

    def train(self, name: str, settings: dict[str, Any], watch: Callable[[RunFolder], None] | None = None) -> float:
        """Returns the run's objective, on dev."""
        shared, folder = self.shared, RunFolder(self.shared.folder / name)

        def look() -> None:
            if shared.stopping.is_set():
                raise RunCutOff("the sweep was stopped")
            if watch:
                watch(folder)

        try:
            if not folder.result.exists():
                log.info("Training %s", name)
                launch(folder.path, shared.overrides | settings, self.device, look)
        except (RunFailed, RunCutOff) as error:
            log.warning("%s: %s", name, error)
            shared.cut_offs[name] += 1
            if isinstance(error, RunCutOff) and shared.cut_offs[name] < MOST_CUT_OFFS:
                shared.stopping.wait(WAIT_SECONDS)
                raise
            shared.failures[name] = str(error)
            raise RunFailed(error) from None
        objective = read_json(folder.result)["dev"][self.spec.objective]
        log.info("Finished %s: dev %s %.4f", name, self.spec.objective, objective)
        return objective

    def work(self) -> None:
        lock = self.shared.lock()

        def objective(trial: optuna.Trial) -> float:
            trial.set_user_attr("task", task)
            lock.release()  # others see the claim now
            return self.do(trial, task)

        while not self.shared.stopping.is_set():
            try:
                lock.acquire()
                optuna.storages.fail_stale_trials(self.study)
                trials = self.study.get_trials(deepcopy=False)
                if (task := self.next_task(trials)) is not None:
                    self.study.optimize(objective, n_trials=1, catch=(RunFailed, RunCutOff))
                    continue
            finally:
                lock.release(force=True)
            # Another worker's run may yet be cut off, and then needs someone to take it up.
            if not any(trial.state == TrialState.RUNNING and "task" in trial.user_attrs for trial in trials):
                return
            self.shared.stopping.wait(WAIT_SECONDS)


class SearchWorker(Worker):
    """A task is a draw's number. Its objective is the mean over the seeds and the grid."""

    def next_task(self, trials: list[FrozenTrial]) -> Any:
        latest = {trial.user_attrs["task"]: trial for trial in trials if "task" in trial.user_attrs}
        for task, trial in latest.items():
            if trial.state == TrialState.FAIL and "error" not in trial.user_attrs:
                self.study.enqueue_trial(trial.params)
                return task
        return len(latest) if len(latest) < self.spec.trials else None

    def _draw(self, trial: optuna.Trial) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        for name, space in self.spec.search.items():
            if isinstance(space, list):
                drawn[name] = trial.suggest_categorical(name, space)
            elif space.whole:
                drawn[name] = trial.suggest_int(
                    name, int(space.low), int(space.high), step=space.step or 1, log=space.log
                )
            else:
                drawn[name] = trial.suggest_float(name, space.low, space.high, log=space.log)
        return drawn

    def do(self, trial: optuna.Trial, task: Any) -> float:
        reported: set[int] = set()

        def prune_if_poor(folder: RunFolder) -> None:
            for line in folder.read_metrics():
                if "dev" in line and line["epoch"] not in reported:
                    reported.add(line["epoch"])
                    trial.report(line["dev"][self.spec.objective], line["epoch"])
                    if trial.should_prune() and not folder.result.exists():
                        raise optuna.TrialPruned

        runs = self.spec.runs(self._draw(trial), task).items()
        try:
            return fmean(self.train(*run, watch=None if place else prune_if_poor) for place, run in enumerate(runs))
        except RunFailed as error:
            trial.set_user_attr("error", str(error))
            raise
