"""TF_CONFIG: reading it, joining the workers that it lists, and losing one of them. No other code starts a server."""

import json
import logging
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from hdsa.backend import load_tensorflow, tf
from hdsa.devices import gpus
from hdsa.errors import HdsaError
from hdsa.training.distributed.cluster import Cluster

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


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _answers(address: str) -> bool:
    with suppress(OSError), socket.create_connection(_host_and_port(address), timeout=2):
        return True
    return False


def _await_others(place: Place) -> None:
    """TensorFlow would wait too, but deaf to signals, and without saying for whom."""
    own, deadline = place.addresses[place.number], time.monotonic() + 60 * JOIN_MINUTES
    both = socket.has_dualstack_ipv6()
    try:
        family = socket.AF_INET6 if both else socket.AF_INET
        listening = socket.create_server(("", _host_and_port(own)[1]), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise HdsaError(
            f"Cannot listen at {own}: {os.strerror(error.errno or 0)}. Give TF_CONFIG a free port."
        ) from None
    missing = [address for address in place.addresses if address != own]
    log.info("Worker %d waits for %s", place.number, ", ".join(missing))
    with listening:
        while missing := [address for address in missing if not _answers(address)]:
            if time.monotonic() > deadline:
                raise HdsaError(
                    f"No worker answered at {', '.join(missing)} in {JOIN_MINUTES} minutes. "
                    "Start the command there too, and check TF_CONFIG and the firewall."
                )
            time.sleep(0.2)


def _context() -> Any:
    load_tensorflow()
    from tensorflow.python.eager import context  # tf.distribute offers no other way to its time limits

    return context.context()


@cache
def _join(place: Place) -> Cluster:
    """A process joins once, and stays until it ends."""
    if _context()._context_handle:
        raise HdsaError(
            "TF_CONFIG is set, but this process has used TensorFlow already and can no longer join the workers. "
            "Train first, or unset TF_CONFIG."
        )
    _await_others(place)
    _context().configure_coordination_service(
        "standalone",
        "/job:worker/replica:0/task:0",
        cluster_register_timeout_in_ms=2 * SILENT_SECONDS * 1000,
        heartbeat_timeout_in_ms=SILENT_SECONDS * 1000,
    )
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": list(place.addresses)}),
        task_type="worker",
        task_id=place.number,
        num_accelerators={"GPU": len(gpus())},
    )
    try:
        return Cluster(place.number, len(place.addresses), tf.distribute.MultiWorkerMirroredStrategy(resolver))
    except tf.errors.OpError as error:
        raise HdsaError(
            f"Worker {place.number} could not join the others ({error.message.splitlines()[0]}). "
            "Check that each has the same cluster in TF_CONFIG and an index of its own, then start all again."
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))  # the server has taken it over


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
