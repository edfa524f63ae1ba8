"""The training loop: for each of the method's stages, it steps, scores dev and calls hooks."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.batching import Batches
from hdsa.data.prepared import Data
from hdsa.data.schema import Examples
from hdsa.hook import Hook
from hdsa.methods.refining import all_stages
from hdsa.methods.stage import Stage
from hdsa.models.module import arrays_of, assign
from hdsa.registry import Registry
from hdsa.runs import format1
from hdsa.runs.folder import Arrays, RunFolder
from hdsa.scoring.calibration import softmax
from hdsa.scoring.runner import Aggregate, Runner
from hdsa.training import selection
from hdsa.training.distributed.cluster import ALONE, Cluster
from hdsa.training.distributed.replicas import fitting_shards, strategy_for
from hdsa.training.distributed.shared_scorer import SharedScorer
from hdsa.training.progress import Progress
from hdsa.training.step import TrainingStep

log = logging.getLogger(__name__)


class Trainer:
    """What hooks and stages see. `model` is trained; `average` follows it, and is the one that is scored and kept."""

    stage: Stage
    batches: Batches

    def __init__(
        self, settings: Settings, data: Data, registry: Registry, folder: RunFolder, cluster: Cluster = ALONE
    ) -> None:
        self.settings: Any = selection.with_length(settings, data)
        self.data, self.folder, self.cluster, self.strategy = data, folder, cluster, strategy_for(cluster)
        self.progress = Progress()
        self.hooks: Sequence[Hook] = ()
        with self.strategy.scope():  # which gives every replica the chief's first weights
            self.model = registry.build(self.settings, data.schema, data.vectors)
        if not settings.shards:
            shards = fitting_shards(settings, cluster, self.strategy.num_replicas_in_sync)
            self.settings = self.settings.replace(shards=shards)
        self.average = registry.build(self.settings, data.schema, data.vectors) if settings.average else self.model
        self._use(self.settings, {})
        dtype = self.training_step.dtype if self.model.peers[0].encoder.scores_rounded else None
        self.scorer = SharedScorer(
            cluster, self.average, range(len(self.model.peers)), len(settings.features), settings.threads, dtype=dtype
        )
        # Now, so that the scorer's shapes do not depend on where a run was resumed.
        self.scorer.size_by(*filter(None, [data.scored["dev"].examples, data.target if self.model.needs else None]))
        self.scalars: dict[str, float] = {}  # of the coming step; hooks may change them
        self.best_logits: dict[str, np.ndarray] = {}  # of the model that is kept, if this process scored it
        self._stages = all_stages(self)

    @property
    def stage_step(self) -> int:
        """Steps done in this stage."""
        return self.progress.step - self.progress.stage_start

    @property
    def total_steps(self) -> int:
        """The step at which this stage ends, unless it is stopped."""
        epochs = self.settings.epochs + self.progress.extra_epochs
        return self.progress.stage_start + epochs * self.batches.steps_per_epoch

    @property
    def epoch(self) -> int:
        """The epoch of the last step, from 1 and through all stages."""
        earlier = sum(stage["epochs"] for stage in self.progress.finished)
        return earlier + (-(-self.stage_step // self.batches.steps_per_epoch) if self.stage_step else 0)

    def logits(self, examples: Examples) -> np.ndarray:
        """[reviews, classes], of the weight average and calibrated on dev."""
        return self.scorer(examples)["logits"][:, self.average.chosen].astype(float) / float(self.average.temperature)

    def target_logits(self, examples: Examples) -> np.ndarray:
        """With the correction that predictions for the target get."""
        return self.logits(examples) / float(self.average.target_temperature) + self.average.target_bias.numpy()

    def probabilities(self, examples: Examples) -> np.ndarray:
        return softmax(self.logits(examples))

    def stop(self, reason: str) -> None:
        """Ends training after this step. Dev is still scored."""
        if self.progress.stopped in (None, "patience"):  # which ends only a stage
            self.progress.stopped = reason

    def switch(self) -> None:
        """Goes on with the settings of --switch."""
        self.progress.switched = True
        self._use(self.settings.switched(), self.training_step.optimizer.state)

    def _use(self, settings: Settings, optimizer_state: Mapping[str, Any]) -> None:
        self.training_step = TrainingStep(self.model, settings, optimizer_state, self.strategy)
        values = settings.model_dump()
        self._base_scalars = {name: values[name] for name in self.training_step.scalar_names}

    def variables(self) -> dict[str, Any]:
        """All state that lives in tensors, by name."""
        average = self.average.variables() if self.average is not self.model else {}
        averages = {f"average/{name}": variable for name, variable in average.items()}
        return self.model.variables() | averages | self.training_step.optimizer.state

    def set_weights(self, weights: Arrays) -> None:
        for model in {self.model, self.average}:
            assign(model.variables(), weights)

    def _hook_states(self) -> dict[str, dict[str, Any]]:
        names = [type(hook).__name__ for hook in self.hooks]
        return {f"{names[n]}{names[:n].count(names[n])}": hook.state for n, hook in enumerate(self.hooks)}

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        soft = {f"stage/soft{place}": labels for place, labels in enumerate(self.batches.soft) if labels.any()}
        state = {"progress": asdict(self.progress), "hooks": self._hook_states(), "stage": self.stage.state}
        return arrays_of(self.variables()) | soft, state

    def start(self) -> None:
        self._enter(next(self._stages))

    def resume(self, arrays: Arrays, state: dict[str, Any]) -> None:
        """The method is asked for its stages again, each time with the model and the state that it had then."""
        stage = next(self._stages)
        if state["format"] == 1:
            state = format1.state(state, -(-len(stage.draws[0].examples) // stage.draws[0].size))
        stored = Progress(**state["progress"])
        for number, (record, remembered) in enumerate(zip(stored.finished, stored.stage_states, strict=True), 1):
            self.progress.finished.append(record)
            if remembered is not None:  # format 1 kept neither a stage's state nor its model
                stage.state.update(remembered)
                self.set_weights(self.folder.read_stage(number))
            stage = next(self._stages)
        self._enter(stage)
        self.progress = stored
        if self.progress.switched:
            self.switch()
        assign(self.variables(), arrays)
        for place, labels in enumerate(self.batches.soft):
            labels[:] = arrays.get(f"stage/soft{place}", 0)
        stage.state.update(state["stage"])
        for name, hook_state in self._hook_states().items():
            hook_state.update(state["hooks"].get(name, {}))

    def _enter(self, stage: Stage) -> None:
        progress, shards = self.progress, self.settings.shards if self.model.additive else 1
        self.stage, self.batches = (
            stage,
            Batches(stage.draws, self.data.schema, self.settings, shards, len(progress.finished)),
        )
        progress.extra_epochs = stage.epochs - self.settings.epochs if stage.epochs else 0
        progress.stopped, progress.best_score, progress.gain_epoch = None, None, self.epoch
        progress.least_accuracy = progress.best_accuracy - selection.clear_fall(self.data.scored["dev"])

    def stage_record(self) -> dict[str, Any]:
        progress, earlier = self.progress, sum(stage["epochs"] for stage in self.progress.finished)
        kept = progress.best_step > progress.stage_start
        length = {"steps": self.stage_step, "epochs": self.epoch - earlier}
        adapts = any((draw.examples.domain == self.data.schema.target).any() for draw in self.stage.draws)
        outcome = {"best_epoch": progress.best_epoch if kept else None, "kept": kept, "adapts": adapts}
        return {"name": self.stage.name, **length, **outcome}

    def _next_stage(self) -> bool:
        progress, start = self.progress, self.progress.stage_start
        last, number = arrays_of(self.model.variables()), len(progress.finished) + 1
        self.set_weights(self.folder.read_best())
        progress.finished.append(self.stage_record())
        progress.stage_start = progress.step
        if not (stage := next(self._stages, None)):
            progress.finished.pop()
            progress.stage_start = start
            return False
        self.folder.keep_stage(number)
        progress.stage_states.append(self.stage.state)
        if stage.start == "last":
            self.set_weights(last)
        self._enter(stage)
        log.info("Stage %d, %s, goes on from the %s model", number + 1, stage.name, stage.start)
        return True

    def fit(self) -> None:
        self._started = time.perf_counter() - self.progress.seconds
        with ExitStack() as stack:
            for hook in self.hooks:
                hook.begin(self)
                stack.callback(hook.end, self)
            self._fit_stage()
            while self.progress.stopped in (None, "patience") and self._next_stage():
                self._fit_stage()

    def _fit_stage(self) -> None:
        progress, training = self.progress, dict[str, Any]()
        while True:
            done = progress.stopped or progress.step >= self.total_steps
            if progress.step > progress.scored_step and (done or self.stage_step % self.batches.steps_per_epoch == 0):
                self._end_epoch(training)
            elif done:
                return
            else:
                training = self._train_to_end_of_epoch()

    def _train_to_end_of_epoch(self) -> dict[str, Any]:
        per_epoch, rows = self.batches.steps_per_epoch, self.batches.rows
        steps = range(self.stage_step, (self.stage_step // per_epoch + 1) * per_epoch)
        documents = round(len(steps) * sum(len(draw.sizes) / draw.steps for draw in rows))
        runner = Runner(self._step, {"documents": Aggregate.SUM}, default=Aggregate.MEAN)
        return runner.run(self._prefetched(steps), f"Epoch {self.epoch + (len(steps) == per_epoch)}", documents)

    def _prefetched(self, steps: range) -> Iterator[list[Batch]]:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self.batches.without_soft_labels, steps[0])
            for step in steps:
                if self.progress.stopped:
                    return
                shards, coming = coming.result(), pool.submit(self.batches.without_soft_labels, step + 1)
                yield shards

    def _step(self, shards: list[Batch]) -> dict[str, float]:
        self.scalars = dict(self._base_scalars)
        for hook in (self.stage, *self.hooks):
            hook.before_step(self)
        documents = int(shards[0].counts.sum())
        outputs = self.training_step(self.batches.with_soft_labels(shards), self.scalars, self.progress.step)
        outputs["documents"] = documents
        self.progress.step += 1
        self.progress.documents += documents
        self.progress.seconds = time.perf_counter() - self._started
        for hook in (self.stage, *self.hooks):
            hook.after_step(self, outputs)
        return outputs

    def _end_epoch(self, training: Mapping[str, Any]) -> None:
        """Chooses the peer, the temperature and whether to keep the model, and tells the hooks the scores."""
        progress, settings, split = self.progress, self.settings, selection.selection_split(self.settings)
        logits = {
            name: self.scorer(self.data.scored[name].examples, f"Scoring {name}")["logits"]
            for name in dict.fromkeys(["dev", split])
        }
        peers = range(len(self.model.peers))
        verdicts = [
            selection.judge({name: each[:, n] for name, each in logits.items()}, self.data, settings) for n in peers
        ]
        peer = min(peers, key=lambda n: verdicts[n].rank)
        temperature, scores, rank = verdicts[peer]
        self.average.choice.assign(np.eye(len(peers))[peer])
        self.average.temperature.assign(temperature)
        if keep := progress.best_score is None or rank < progress.best_score:
            progress.best_score, progress.gain_epoch = rank, self.epoch
        if (self.stage.keep == "last" and split == "dev") or not selection.chooses_epoch(settings, self.data):
            keep = scores["dev"]["accuracy"] >= progress.least_accuracy
        if keep:
            progress.best_step, progress.best_epoch = progress.step, self.epoch
            progress.best_accuracy, self.best_logits = scores["dev"]["accuracy"], logits
        if keep and self.stage.keep == "last":
            progress.gain_epoch = self.epoch
        progress.scored_step, progress.seconds = progress.step, time.perf_counter() - self._started
        for hook in (self.stage, *self.hooks):
            hook.after_epoch(self, {"train": {name: float(value) for name, value in training.items()}, **scores})
