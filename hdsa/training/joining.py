"""TF_CONFIG: reading it, joining the workers that it lists, and losing one of them. No other code starts a server."""

import json
import logging
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from hdsa.backend import load_tensorflow, tf
from hdsa.errors import HdsaError
from hdsa.training.cluster import Cluster

log = logging.getLogger(__name__)

JOIN_MINUTES = 10
SILENT_SECONDS = 20  # after which a worker counts as lost
MOST_TOLD = 500  # characters of an error
EXAMPLE = '{"cluster": {"worker": ["host-a:2222", "host-b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Place(NamedTuple):
    """Of this process, among the workers."""

    addresses: tuple[str, ...]  # the chief's first
    number: int


def _bad_config(cause: str) -> HdsaError:
    return HdsaError(f"TF_CONFIG {cause}. Unset it to train alone, or write it like this: {EXAMPLE}")


def _is_address(address: Any) -> bool:
    found = isinstance(address, str) and re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d+)", address)
    return bool(found and 0 < int(found[1]) < 2**16)


def configured_place() -> Place | None:
    """None if TF_CONFIG names no other worker."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
    except ValueError as error:
        raise _bad_config(f"is not JSON ({error})") from None
    if config == {}:
        return None
    if not (isinstance(config, dict) and all(isinstance(config.get(key), dict) for key in ("cluster", "task"))):
        raise _bad_config('needs a "cluster" and a "task"')
    jobs, kind, index = config["cluster"], config["task"].get("type"), config["task"].get("index")
    if strangers := sorted(jobs.keys() - {"chief", "worker"}):
        raise _bad_config(f'lists the job "{strangers[0]}", but hdsa knows only "chief" and "worker"')
    if not all(isinstance(job, list) and all(map(_is_address, job)) for job in jobs.values()):
        raise _bad_config('must give each job a list of addresses, each as "host:port"')
    addresses = (*jobs.get("chief", ()), *jobs.get("worker", ()))
    if len(set(addresses)) < len(addresses) or len(jobs.get("chief", ())) > 1:
        raise _bad_config("lists an address twice, or more than one chief")
    if not (isinstance(index, int) and 0 <= index < len(jobs.get(str(kind), ()))):
        raise _bad_config("has a task that is not in its cluster (indices count from 0)")
    return Place(addresses, addresses.index(jobs[kind][index])) if len(addresses) > 1 else None


def _killably(wait: Callable[[], Any]) -> Any:
    """Python handles no signal while TensorFlow waits, and the server takes SIGTERM over when it starts."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait)
        while not waiting.done():
            for number in numbers:
                signal.signal(number, signal.SIG_DFL)
            time.sleep(0.1)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return waiting.result()


def _context() -> Any:
    load_tensorflow()
    from tensorflow.python.eager import context  # tf.distribute offers no other way to its time limits

    return context.context()


def _first_line(error: Any) -> str:
    return error.message.strip().partition("\n")[0]


@cache
def _join(place: Place) -> Cluster:
    """A process joins once, and stays until it ends."""
    addresses, number = place
    workers = tf.train.ClusterSpec({"worker": list(addresses)})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        workers, task_type="worker", task_id=number, num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))}
    )
    _context().configure_coordination_service(
        "standalone",
        "/job:worker/replica:0/task:0",
        cluster_register_timeout_in_ms=JOIN_MINUTES * 60_000,
        heartbeat_timeout_in_ms=SILENT_SECONDS * 1000,
    )
    log.info("Worker %d, at %s, waits for all %d workers to start", number, addresses[number], len(addresses))
    try:
        return Cluster(number, len(addresses), _killably(lambda: tf.distribute.MultiWorkerMirroredStrategy(resolver)))
    except RuntimeError:
        raise HdsaError(
            "TF_CONFIG is set, but this process has used TensorFlow already and can no longer join the workers. "
            "Train first, or unset TF_CONFIG."
        ) from None
    except tf.errors.OpError as error:
        raise HdsaError(
            f"Worker {number} could not join the others ({_first_line(error)}). Check that {addresses[number]} is "
            f"free, that the workers can reach each other, and that all start within {JOIN_MINUTES} minutes."
        ) from None


@contextmanager
def joined(place: Place) -> Iterator[Cluster]:
    """A worker that fails in this block tells the others why, so that they do not wait for it."""
    cluster, errors = _join(place), tf.errors
    try:
        yield cluster
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError, errors.DeadlineExceededError) as error:
        told = re.search("<<(.*?)>>", error.message, re.DOTALL)
        cause = told[1] if told else "Another worker has stopped, or cannot be reached. See its output."
        raise HdsaError(
            f"{cause}\nTo go on from the last checkpoint, start every worker again with --resume."
        ) from None
    except BaseException as error:
        why = str(error)[:MOST_TOLD] if isinstance(error, HdsaError) else "see its output."
        with suppress(errors.OpError):
            _context().report_error_to_cluster(errors.ABORTED, f"<<Worker {place.number} has stopped: {why}>>")
        raise
