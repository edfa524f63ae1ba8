"""TensorFlow, imported quietly on first use and set up for XLA. Every module takes `tf` from here."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any


@contextmanager
def _stderr_muted() -> Iterator[None]:
    # TensorFlow's C++ logs its first lines before any log level applies.
    sys.stderr.flush()
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@contextmanager
def _keras_put_off() -> Iterator[None]:
    # TensorFlow imports Keras through this module if it can, in over a second, and hdsa has no use for it.
    gate = "keras.src.optimizers"
    hidden = sys.modules.setdefault(gate, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[gate]


@contextmanager
def _collector_paused() -> Iterator[None]:
    # The import makes many lasting objects, and the collector would walk them again and again.
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def load_tensorflow() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
    # Keeps a step's scratch memory. With malloc, the system hands large buffers out anew, page by page, at every step.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # Or it takes a GPU's whole memory. `set_memory_growth` would start CUDA, and sweeps fork after this import.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _stderr_muted(), _keras_put_off(), _collector_paused():
        import tensorflow

    tensorflow.get_logger().setLevel("ERROR")
    return tensorflow


class _OnFirstUse:
    """So that encoders and methods can be imported for their settings, and a mistake is refused at once."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        setattr(self, name, value := getattr(load_tensorflow(), name))
        return value


tf: Any = _OnFirstUse()


@contextmanager
def custom_gradients_released() -> Iterator[None]:
    """For a trace that takes its own gradients. TensorFlow would keep each custom one, and so the model, for good."""
    load_tensorflow()
    from tensorflow.python.framework.ops import _gradient_registry

    known = set(_gradient_registry.list())
    try:
        yield
    finally:
        for name in set(_gradient_registry.list()) - known:
            if name.startswith("CustomGradient-"):
                del _gradient_registry._registry[name]


def limit_threads(threads: int) -> None:
    """Takes effect only before TensorFlow's first operation in a process."""
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
