"""Format 1's runs with a pretrained backbone."""

from typing import Any

import numpy as np


def settings(old: dict[str, Any]) -> dict[str, Any]:
    return old


def arrays(old: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return old
