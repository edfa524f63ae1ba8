import numpy as np

from hdsa import Aggregate, Runner


def test_each_way_to_aggregate():
    def step(batch):
        return {
            "documents": len(batch),
            "sum": sum(batch),
            "mean": np.mean(batch),
            "all": batch,
            "last": batch[0],
            "none": 0,
        }

    result = Runner(step, {kind.name.lower(): kind for kind in Aggregate}).run([[1, 2, 3], [10]])
    np.testing.assert_equal(result, {"sum": 16, "mean": 4, "all": [1, 2, 3, 10], "last": 10})
