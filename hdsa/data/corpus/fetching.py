"""One download, which retries and goes on from where it broke off, also in a later command."""

import logging
import shutil
from pathlib import Path
from time import sleep

import requests
from filelock import FileLock

from hdsa.bars import Bar
from hdsa.files import atomic, file_checksum

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = (5, 30)  # to connect, and for the next byte
WAITS = (0.5, 1, 2, 4, 8)  # between tries that bring no new byte
WAITS_IF_UNREACHABLE = 2
LONGEST_WAIT = 60
PASSING_REFUSALS = (408, 429)


class FetchFailed(Exception):
    pass


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _fetch_rest(url: str, partial: Path) -> None:
    start = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == requests.codes.range_not_satisfiable:
            return  # there is no rest
        response.raise_for_status()
        start *= response.status_code == requests.codes.partial_content
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        bar = Bar(desc=Path(url).name, total=total, initial=start, unit="B", unit_scale=True, disable=None)
        with bar, partial.open("ab" if start else "wb") as file:
            for chunk in response.iter_content(2**16):
                bar.update(file.write(chunk))


def _fetch_patiently(url: str, partial: Path) -> None:
    failures, most = 0, _size(partial)
    while True:
        try:
            return _fetch_rest(url, partial)
        except requests.RequestException as error:
            if _size(partial) > most:
                failures, most = 0, _size(partial)
            if (answer := error.response) is None:
                cause, asked = f"the connection failed with {type(error).__name__}", ""
                patience = len(WAITS) if most else WAITS_IF_UNREACHABLE
            else:
                cause, asked = f"HTTP {answer.status_code} {answer.reason}", answer.headers.get("Retry-After", "")
                patience = len(WAITS) if answer.status_code >= 500 or answer.status_code in PASSING_REFUSALS else 0
            if failures >= patience:
                kept = f". The {_size(partial):,} bytes so far are kept: run the command again to go on"
                raise FetchFailed(cause + kept * partial.exists()) from None
            wait = min(int(asked), LONGEST_WAIT) if asked.isdecimal() else WAITS[failures]
            log.info("%s: %s. Trying again in %g s.", Path(url).name, cause, wait)
            sleep(wait)
            failures += 1


def fetch(url: str, sha256: str, path: Path, work_folder: Path) -> None:
    """`path` appears only when it is whole and right. Until then its bytes gather in `work_folder`."""
    partial = work_folder / f".download-{sha256[:16]}"
    work_folder.mkdir(parents=True, exist_ok=True)
    with FileLock(work_folder / ".download.lock"):
        if path.exists():
            return  # another process has just fetched it
        for _ in range(2):  # the bytes that were kept may be the wrong ones
            _fetch_patiently(url, partial)
            if file_checksum(partial) == sha256:
                with atomic(path) as scratch:
                    shutil.move(partial, scratch)
                return
            partial.unlink()
    raise FetchFailed("it does not match the published checksum")
