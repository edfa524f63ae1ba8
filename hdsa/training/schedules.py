"""Factors that change over a run, as functions of its progress from 0 to 1."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hdsa.config import canonical
from hdsa.errors import HdsaError

SHAPES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "ramp": lambda progress: 2 / (1 + math.exp(-10 * progress)) - 1,  # Ganin et al. (2016)
}


def _shape(text: str) -> Callable[[float], Any]:
    if text in SHAPES:
        return SHAPES[text]
    try:
        places, factors = np.array([point.split(":") for point in text.split(",")], float).T
        if (np.diff(places) > 0).all() and places[0] >= 0 and places[-1] <= 1 and (factors >= 0).all():
            return partial(np.interp, xp=places, fp=factors)
    except ValueError:
        pass
    raise HdsaError(
        f"--schedule has no shape {text!r}. Use {', '.join(SHAPES)}, or PROGRESS:FACTOR points such as 0:0,0.1:1,1:0."
    )


def parse_schedules(texts: Sequence[str]) -> dict[str, Callable[[float], Any]]:
    return {name: _shape(shape) for name, shape in canonical(dict(text.partition("=")[::2] for text in texts)).items()}
