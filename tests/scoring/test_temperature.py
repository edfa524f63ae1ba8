import numpy as np
import pytest

from hdsa.scoring.calibration import fit_temperature


def test_the_temperature_brings_confidence_down_to_accuracy():
    truth, logits = np.array([0, 0, 0, 1]), np.tile([2 * np.log(3), 0], (4, 1))
    assert fit_temperature(truth, logits) == pytest.approx(2, rel=1e-3)
