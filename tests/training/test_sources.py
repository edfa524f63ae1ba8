from pathlib import Path

import numpy as np
import pytest

from hdsa.backend import tf
from tests.helpers import CLEAN, quick_train, trainer_for


@pytest.mark.parametrize("method", ["naive", "teacher", "dann", "daml", "coral", "cdan"])
def test_each_source_is_a_domain_with_its_own_dev_score(tiny, tiny_target, method):
    Path("t.txt").write_text("The bread was fine.\nCold soup.\n")
    sources = {"dataset": [tiny["dataset"], tiny_target], "target": "t.txt", "epochs": 1, "max_steps": None}
    result = quick_train("run", **tiny | sources, encoder="bow", method=method)
    assert {name: scores["n"] for name, scores in result["dev_by_source"].items()} == {"tiny": 12, "other": 12}
    assert result["dev"]["n"] == 24 and result["stages"][-1]["adapts"] == (method != "naive")


def test_means_over_domains(tiny, tiny_target):
    settings = tiny | {"dataset": [tiny["dataset"], tiny_target], "target": CLEAN, "batch_size": 48, "shards": 3}
    shards = tf.nest.map_structure(tf.constant, trainer_for(**settings, encoder="bow", method="dann").batches[0])
    means = [
        sum(float(getattr(shard, mean)(tf.gather([1.0, 2.0, 9.0], shard.domain))) for shard in shards)
        for mean in ("source_mean", "labelled_mean", "target_mean", "mean", "review_mean")
    ]
    np.testing.assert_allclose(means, [1.5, 1.5, 9, 4, 4], rtol=1e-6)
