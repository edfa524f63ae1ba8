"""Trains one run in a process of its own, forked from a server that has TensorFlow imported already."""

import logging
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from hdsa.errors import HdsaError
from hdsa.runs.folder import RunBusy, RunFolder
from hdsa.training.train import train

POLL_SECONDS = 0.5


class RunFailed(Exception):
    """Training again would fail again."""


class RunCutOff(Exception):
    """The run can be resumed."""


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _train(out: Path, settings: Mapping[str, Any], device: str | None, directory: Path, errors: Connection) -> None:
    os.chdir(directory)
    if device is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = device
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep passes Ctrl-C on as SIGTERM
    threading.Thread(target=_die_with_parent, daemon=True).start()
    log_file = out.parent / "logs" / f"{out.name}.log"
    log_file.parent.mkdir(exist_ok=True)
    with log_file.open("a") as log:
        os.dup2(log.fileno(), 2)
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("hdsa").setLevel(logging.INFO)
    try:
        train(out=out, resume=True, alone=True, **settings)
    except RunBusy as error:
        errors.send_bytes(f"busy {error}".encode())
    except Exception as error:
        traceback.print_exc()
        cause = str(error) if isinstance(error, HdsaError) else f"{type(error).__name__}: {error} (see {log_file})"
        errors.send_bytes(f"failed {cause[:2000]}".encode())


def launch(out: Path, settings: Mapping[str, Any], device: str | None, watch: Callable[[], object]) -> None:
    """Calls `watch` now and then while the run trains. If that raises, the run is stopped."""
    context: Any = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    context.set_forkserver_preload(["hdsa.training.preload", "hdsa.studies.launcher"])
    received, errors = context.Pipe(duplex=False)
    process = context.Process(target=_train, args=(out, settings, device, Path.cwd(), errors))
    process.start()
    try:
        while process.is_alive():
            watch()
            process.join(POLL_SECONDS)
    finally:
        process.terminate()
        process.join()
    if received.poll():
        kind, _, cause = received.recv_bytes().decode().partition(" ")
        raise RunBusy(cause) if kind == "busy" else RunFailed(cause)
    if not RunFolder(out).result.exists():
        raise RunCutOff(f"its process ended with status {process.exitcode}")
