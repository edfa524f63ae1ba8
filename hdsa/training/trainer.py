"""The training loop. It steps, scores dev and calls hooks; everything else is a hook."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from hdsa.config import Settings
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.batching import Batches
from hdsa.data.prepared import Data
from hdsa.models.module import assign
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.scoring.metrics import fit_temperature, score
from hdsa.scoring.runner import Aggregate, Runner
from hdsa.scoring.scorer import Scorer
from hdsa.training.hooks import Hook
from hdsa.training.step import TrainingStep, scalar_names


@dataclass
class Progress:
    step: int = 0  # steps done
    scored_step: int = 0  # when dev was last scored
    best_step: int = 0
    best_epoch: int = 0
    best_accuracy: float = -1.0
    documents: int = 0
    seconds: float = 0.0
    switched: bool = False
    stage_start: int = 0  # the step after which a second stage began; schedules and the average start again there
    stopped: str | None = None  # why

    @property
    def kept_second_stage_steps(self) -> int:
        return max(self.best_step - self.stage_start, 0) if self.stage_start else 0


class Trainer:
    """What hooks see. `model` is trained; `average` follows it, and is the one that is scored and kept."""

    def __init__(self, settings: Settings, data: Data, registry: Registry, folder: RunFolder) -> None:
        self.settings, self.data, self.folder = settings, data, folder
        self.progress = Progress()
        self.hooks: Sequence[Hook] = ()
        self.model = registry.build(settings, data.schema, data.vectors)
        self.average = registry.build(settings, data.schema, data.vectors) if settings.average else self.model
        target = data.target if "target" in registry.needs(settings) else None
        self.batches = Batches(data.source, data.source_rows, target, settings)
        self.total_steps = settings.epochs * self.batches.steps_per_epoch
        self._use(settings, {})
        dtype = self.training_step.dtype if self.model.peers[0].encoder.scores_rounded else None
        self.scorer = Scorer(
            self.average, range(len(self.model.peers)), len(settings.features), settings.threads, dtype=dtype
        )
        # Now, so that the scorer's shapes do not depend on where a run was resumed.
        self.scorer.size_by(*filter(None, [data.scored["dev"].examples, target]))
        self.scalars: dict[str, float] = {}  # of the coming step; hooks may change them

    @property
    def epoch(self) -> int:
        """The epoch of the last step, from 1."""
        return -(-self.progress.step // self.batches.steps_per_epoch)

    def stop(self, reason: str) -> None:
        """Ends training after this step. Dev is still scored."""
        if self.progress.stopped in (None, "patience"):  # which ends only a stage
            self.progress.stopped = reason

    def switch(self) -> None:
        """Goes on with the settings of --switch."""
        self.progress.switched = True
        self._use(self.settings.switched(), self.training_step.optimizer.state)

    def _use(self, settings: Settings, optimizer_state: Mapping[str, Any]) -> None:
        self.training_step = TrainingStep(self.model, settings, optimizer_state)
        values = settings.model_dump()
        self._base_scalars = {name: values[name] for name in scalar_names(self.model)}

    def variables(self) -> dict[str, Any]:
        """All state that lives in tensors, by name."""
        average = self.average.variables() if self.average is not self.model else {}
        averages = {f"average/{name}": variable for name, variable in average.items()}
        return self.model.variables() | averages | self.training_step.optimizer.state

    def _hook_states(self) -> dict[str, dict[str, Any]]:
        names = [type(hook).__name__ for hook in self.hooks]
        return {f"{names[n]}{names[:n].count(names[n])}": hook.state for n, hook in enumerate(self.hooks)}

    def snapshot(self) -> dict[str, np.ndarray]:
        plain = json.dumps({"progress": asdict(self.progress), "hooks": self._hook_states()}).encode()
        return {name: variable.numpy() for name, variable in self.variables().items()} | {"state": np.array(plain)}

    def resume(self, snapshot: Mapping[str, np.ndarray]) -> None:
        plain = json.loads(snapshot["state"].item())
        self.progress = Progress(**plain["progress"])
        if self.progress.switched:
            self.switch()
        assign(self.variables(), snapshot)
        for name, state in self._hook_states().items():
            state.update(plain["hooks"].get(name, {}))

    def fit(self) -> None:
        progress = self.progress
        self._started = time.perf_counter() - progress.seconds
        with ExitStack() as stack:
            for hook in self.hooks:
                hook.begin(self)
                stack.callback(hook.end, self)
            training: Mapping[str, Any] = {}
            while True:
                done = progress.stopped or progress.step >= self.total_steps
                if progress.step > progress.scored_step and (done or progress.step % self.batches.steps_per_epoch == 0):
                    self._end_epoch(training)
                elif done:
                    return
                else:
                    training = self._train_to_end_of_epoch()

    def _train_to_end_of_epoch(self) -> dict[str, Any]:
        per_epoch = self.batches.steps_per_epoch
        epoch = self.progress.step // per_epoch + 1
        steps = range(self.progress.step, epoch * per_epoch)
        documents = round(len(steps) * sum(len(domain.rows) / domain.steps for domain in self.batches.domains))
        runner = Runner(self._step, {"documents": Aggregate.SUM}, default=Aggregate.MEAN)
        return runner.run(self._prefetched(steps), f"Epoch {epoch}", documents)

    def _prefetched(self, steps: range) -> Iterator[list[Batch]]:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self.batches.__getitem__, steps[0])
            for step in steps:
                if self.progress.stopped:
                    return
                shards, coming = coming.result(), pool.submit(self.batches.__getitem__, step + 1)
                yield shards

    def _step(self, shards: list[Batch]) -> dict[str, float]:
        self.scalars = dict(self._base_scalars)
        for hook in self.hooks:
            hook.before_step(self)
        documents = sum(int(np.count_nonzero(shard.weight)) for shard in shards)
        outputs = self.training_step(shards, self.scalars, self.progress.step) | {"documents": documents}
        self.progress.step += 1
        self.progress.documents += documents
        self.progress.seconds = time.perf_counter() - self._started
        for hook in self.hooks:
            hook.after_step(self, outputs)
        return outputs

    def _end_epoch(self, training: Mapping[str, Any]) -> None:
        """Chooses the peer and the temperature, and tells the hooks the scores."""
        selection = self.settings.select.replace("-", "_")
        logits, by_peer = {}, {}
        for name in dict.fromkeys(["dev", selection]):
            split = self.data.scored[name]
            logits[name] = self.scorer(split.examples, f"Scoring {name}")["logits"].swapaxes(0, 1)
            by_peer[name] = [score(split.truth, softmax(peer, 1), split.comparison) for peer in logits[name]]
        peer = int(np.argmax([scores["accuracy"] for scores in by_peer[selection]]))
        self.average.choice.assign(np.eye(len(self.model.peers))[peer])
        self.average.temperature.assign(fit_temperature(self.data.scored["dev"].truth, logits["dev"][peer]))
        scores = {name: each[peer] for name, each in by_peer.items()}
        if scores[selection]["accuracy"] > self.progress.best_accuracy:
            self.progress.best_epoch, self.progress.best_accuracy = self.epoch, scores[selection]["accuracy"]
            self.progress.best_step = self.progress.step
        self.progress.scored_step, self.progress.seconds = self.progress.step, time.perf_counter() - self._started
        for hook in self.hooks:
            hook.after_epoch(self, {"train": {name: float(value) for name, value in training.items()}, **scores})
