"""The teacher of `--method teacher`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from hdsa.training.hooks import Hook
from hdsa.training.trainer import Trainer


class Relabel(Hook):
    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        pass
