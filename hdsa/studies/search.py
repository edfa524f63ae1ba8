"""A search: Optuna draws settings, and each draw is scored by the mean of its runs."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from hdsa.studies.launcher import RunFailed
from hdsa.studies.spec import Spec
from hdsa.studies.team import Team


def _draw(spec: Spec, trial: optuna.Trial) -> dict[str, Any]:
    drawn: dict[str, Any] = {}
    for name, space in spec.search.items():
        if isinstance(space, list):
            drawn[name] = trial.suggest_categorical(name, space)
        elif space.whole:
            drawn[name] = trial.suggest_int(name, int(space.low), int(space.high), step=space.step or 1, log=space.log)
        else:
            drawn[name] = trial.suggest_float(name, space.low, space.high, log=space.log)
    return drawn


def _is_finished(trial: FrozenTrial | None) -> bool:
    return bool(trial and (trial.state in (TrialState.COMPLETE, TrialState.PRUNED) or "error" in trial.user_attrs))


class Search:
    """A task is `trial=N`. A draw that was cut off goes on in a new Optuna trial, with the same values."""

    def __init__(self, team: Team, study: optuna.Study) -> None:
        self.team, self.spec, self.study = team, team.spec, study
        self.numbers = {f"trial={number}": number for number in range(self.spec.trials)}
        if any(team.folder.glob("trial=*")) and not self._latest():
            raise HdsaError(
                f"{team.folder} holds a search that this storage does not know. Give the --storage it began with."
            )

    def _latest(self) -> dict[str, FrozenTrial]:
        with self.team.turn():
            trials = self.study.get_trials(deepcopy=False)
        return {f"trial={trial.user_attrs['task']}": trial for trial in trials if "task" in trial.user_attrs}

    def unfinished(self) -> Iterator[str]:
        latest = self._latest()
        return (task for task in self.numbers if not _is_finished(latest.get(task)))

    def do(self, task: str, device: str | None) -> None:
        if _is_finished(cut_off := self._latest().get(task)):
            return
        with self.team.turn():
            if cut_off:
                self.study.tell(cut_off.number, state=TrialState.FAIL, skip_if_finished=True)
            # A worker that was killed just here left values in the queue, which are not this task's.
            for _ in self.study.get_trials(states=[TrialState.WAITING]):
                self.study.tell(self.study.ask(), state=TrialState.FAIL)
            if cut_off:
                self.study.enqueue_trial(cut_off.params)
            trial = self.study.ask()
            runs = self.spec.runs(_draw(self.spec, trial), self.numbers[task])
            trial.set_user_attr("task", self.numbers[task])
        try:
            value = self._train(trial, runs, device)
        except optuna.TrialPruned:
            with self.team.turn():
                self.study.tell(trial, state=TrialState.PRUNED)
        except RunFailed as error:
            with self.team.turn():
                trial.set_user_attr("error", str(error))
                self.study.tell(trial, state=TrialState.FAIL)
        else:
            with self.team.turn():
                self.study.tell(trial, value)

    def _train(self, trial: optuna.Trial, runs: dict[str, dict[str, Any]], device: str | None) -> float:
        reported: set[int] = set()

        def prune_if_poor(folder: RunFolder) -> None:
            for line in folder.read_metrics():
                if self.spec.objective in line.get("dev", ()) and line["epoch"] not in reported:
                    reported.add(line["epoch"])
                    with self.team.turn():
                        trial.report(line["dev"][self.spec.objective], line["epoch"])
                        if trial.should_prune() and not folder.result.exists():
                            raise optuna.TrialPruned

        return fmean(
            self.team.train(name, settings, device, None if place else prune_if_poor)
            for place, (name, settings) in enumerate(runs.items())
        )

    def _state(self, trial: FrozenTrial) -> str:
        if trial.state == TrialState.COMPLETE:
            return f"done, dev {self.spec.objective} {trial.value:.4f}"
        if error := trial.user_attrs.get("error"):
            return f"failed: {error}"
        return "pruned" if trial.state == TrialState.PRUNED else "cut off"

    def states(self) -> dict[str, str]:
        trials = sorted(self._latest().items(), key=lambda pair: pair[1].user_attrs["task"])
        return {
            task: f"{self._state(trial)} ({', '.join(f'{name}={value}' for name, value in trial.params.items())})"
            for task, trial in trials
        }
