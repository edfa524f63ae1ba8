"""The processes that train one run together, and the messages between them. Each is a worker; the first is chief."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.runs.folder import Arrays
from hdsa.runs.provenance import differences

GROUP_KEY = 1 << 20  # far from those that tf.distribute counts up
# A collective keeps the shape that it first had, so messages travel in pieces of two sizes. Most fit in the first.
LENGTH_BYTES, FIRST_BYTES, LATER_BYTES = 8, 128, 1 << 20


@cache
def _gatherer(workers: int, size: int) -> Any:
    def gather(words: Any) -> Any:
        with tf.device("CPU:0"):
            return tf.raw_ops.CollectiveGatherV2(
                input=words, group_size=workers, group_key=GROUP_KEY, instance_key=size, ordering_token=[]
            )

    return tf.function(gather, autograph=False).get_concrete_function(tf.TensorSpec([1, size // 8], tf.int64))


@dataclass(frozen=True)
class Cluster:
    """Every worker must make the same calls in the same order. By default, this process is alone."""

    index: int = 0
    size: int = 1
    strategy: Any = None  # of tf.distribute

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def _exchange(self, piece: bytes, size: int) -> list[bytes]:
        words = np.frombuffer(piece.ljust(size, b"\0"), np.int64)[None]
        return [row.tobytes() for row in _gatherer(self.size, size)(tf.constant(words)).numpy()]

    def gather_bytes(self, message: bytes) -> list[bytes]:
        """Each worker's message, the chief's first."""
        if self.size == 1:
            return [message]
        message = (LENGTH_BYTES + len(message)).to_bytes(LENGTH_BYTES) + message
        received = list(map(bytearray, self._exchange(message[:FIRST_BYTES], FIRST_BYTES)))
        ends = [int.from_bytes(each[:LENGTH_BYTES]) for each in received]
        for start in range(FIRST_BYTES, max(ends), LATER_BYTES):
            pieces = self._exchange(message[start : start + LATER_BYTES], LATER_BYTES)
            for each, piece, end in zip(received, pieces, ends, strict=True):
                each += piece[: max(end - start, 0)]
        return [bytes(each[LENGTH_BYTES:end]) for each, end in zip(received, ends, strict=True)]

    def gather(self, value: Any) -> list[Any]:
        """Each worker's JSON value."""
        return list(map(json.loads, self.gather_bytes(json.dumps(value).encode())))

    def gather_arrays(self, arrays: Mapping[str, Any]) -> list[Arrays]:
        if self.size == 1:
            return [dict(arrays)]
        np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
        return [dict(np.load(io.BytesIO(each), allow_pickle=False)) for each in self.gather_bytes(file.getvalue())]

    def wait(self) -> None:
        """Until every worker has come this far."""
        self.gather_bytes(b"")

    def require_same(self, facts: Mapping[str, Any]) -> None:
        chiefs, *others = self.gather(facts)
        for index, theirs in enumerate(others, 1):
            if changes := differences(chiefs, theirs):
                raise HdsaError(
                    f"The chief and worker {index} differ in: {'; '.join(changes)}. "
                    "Give every worker the same command, the same files and the same version of hdsa."
                )


ALONE = Cluster()
