"""Scoring, divided among a run's workers. All get the same scores, and so take the same decisions."""

from math import ceil
from typing import Any

import numpy as np

from hdsa.data.schema import Examples
from hdsa.scoring.frames import Frame
from hdsa.scoring.scorer import Scorer
from hdsa.training.distributed.cluster import Cluster

BATCHES_A_ROUND = 32  # workers meet after each round, and so notice soon if one is lost


class SharedScorer(Scorer):
    def __init__(self, cluster: Cluster, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.cluster = cluster

    def _outputs(
        self, examples: Examples, frame: Frame | None, description: str | None, vectors: bool
    ) -> dict[str, Any]:
        cluster = self.cluster
        if cluster.size == 1 or not examples:
            return super()._outputs(examples, frame, description, vectors)
        rounds = ceil((len(examples.texts.tokens) + 1) / (cluster.size * BATCHES_A_ROUND * self._tokens))
        parts: list[dict[str, Any]] = []
        for rows in np.array_split(np.arange(len(examples)), rounds * cluster.size)[cluster.index :: cluster.size]:
            own = super()._outputs(examples.take(rows), frame, description, vectors) if len(rows) else {}
            parts += filter(None, cluster.gather_arrays(own))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
