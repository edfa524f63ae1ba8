"""The workers of one sweep command. Each claims one task at a time: a run of a grid, or a draw of a search.

A claim is a file lock. The system frees it when its process dies, and keeps it through a pause of any length.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from hdsa.runs.folder import RunBusy, RunFolder
from hdsa.studies.launcher import RunCutOff, RunFailed, launch
from hdsa.studies.spec import Spec

log = logging.getLogger(__name__)

MOST_CUT_OFFS = 3


class Stopped(Exception):
    """The command is ending."""


class Tasks(Protocol):
    def unfinished(self) -> Iterator[str]: ...

    def do(self, task: str, device: str | None) -> None:
        """Does nothing if another worker has finished it meanwhile."""

    def states(self) -> dict[str, str]: ...


def run_state(run: RunFolder) -> str:
    return "done" if run.result.exists() else "cut off" if run.manifest.exists() else "to do"


@dataclass
class Team:
    spec: Spec
    folder: Path
    overrides: dict[str, Any]  # the threads that each run gets
    heartbeat: float  # seconds between looks at what others hold
    _stopping: threading.Event = field(default_factory=threading.Event)
    _awaited: set[str] = field(default_factory=set)
    _claimed: set[str] = field(default_factory=set)

    def finish(self, tasks: Tasks, devices: Sequence[str | None]) -> dict[str, str]:
        """Runs a worker on each device until no task is left. Returns the tasks' states."""
        with ThreadPoolExecutor(len(devices)) as pool:
            try:
                workers = [pool.submit(self._work, tasks, device) for device in devices]
                for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                    worker.result()
            finally:
                self._stopping.set()
        return tasks.states()

    def turn(self) -> AbstractContextManager[Any]:
        """Guards the study. A worker paused in a transaction then delays the others, who would else time out."""
        while True:
            with suppress(Timeout):
                return FileLock(self.folder / "sweep.lock").acquire(timeout=self.heartbeat)
            self._wait_for("the sweep's storage", 0)

    def _wait_for(self, what: str | None, seconds: float) -> None:
        if what and what not in self._awaited | self._claimed:
            self._awaited.add(what)
            log.info("Waiting for %s, which another process holds", what)
        if self._stopping.wait(seconds):
            raise Stopped

    def _work(self, tasks: Tasks, device: str | None) -> None:
        # A task that another worker holds may yet be cut off, and then needs someone to take it up.
        while first := next(tasks.unfinished(), None):
            if not any(self._try(tasks, task, device) for task in tasks.unfinished()):
                self._wait_for(first, self.heartbeat)

    def _try(self, tasks: Tasks, task: str, device: str | None) -> bool:
        (claims := self.folder / ".claims").mkdir(exist_ok=True)
        try:
            claim = FileLock(claims / f"{task}.lock").acquire(blocking=False)
        except Timeout:
            return False
        self._claimed.add(task)
        with claim:
            tasks.do(task, device)
        return True

    def train(
        self, name: str, settings: dict[str, Any], device: str | None, watch: Callable[[RunFolder], None] | None = None
    ) -> float:
        """Returns the run's objective, on dev, or raises RunFailed."""
        folder, cut_offs = RunFolder(self.folder / name), 0

        def look() -> None:
            self._wait_for(None, 0)
            if watch:
                watch(folder)

        while not folder.result.exists():
            try:
                look()
                log.info("Training %s", name)
                launch(folder.path, self.overrides | settings, device, look)
            except RunBusy:
                self._wait_for(str(folder.path), self.heartbeat)
            except (RunFailed, RunCutOff) as error:
                log.warning("%s: %s", name, error)
                if isinstance(error, RunFailed) or (cut_offs := cut_offs + 1) == MOST_CUT_OFFS:
                    raise RunFailed(error) from None
                self._wait_for(None, self.heartbeat)
        if (objective := folder.read_result()["dev"].get(self.spec.objective)) is None:
            raise RunFailed(f"it has no dev {self.spec.objective}. Choose another objective")
        log.info("Finished %s: dev %s %.4f", name, self.spec.objective, objective)
        return objective


class Grid:
    """A task is a run's name, and its folder says whether it is done."""

    def __init__(self, team: Team) -> None:
        self.team, self.runs = team, team.spec.runs()
        self.failures: dict[str, str] = {}

    def _state(self, name: str) -> str:
        state = run_state(RunFolder(self.team.folder / name))
        return f"failed: {self.failures[name]}" if name in self.failures and state != "done" else state

    def _is_unfinished(self, name: str) -> bool:
        return self._state(name) in ("to do", "cut off")

    def unfinished(self) -> Iterator[str]:
        return filter(self._is_unfinished, self.runs)

    def do(self, task: str, device: str | None) -> None:
        try:
            if self._is_unfinished(task):
                self.team.train(task, self.runs[task], device)
        except RunFailed as error:
            self.failures[task] = str(error)

    def states(self) -> dict[str, str]:
        return {name: self._state(name) for name in self.runs}
