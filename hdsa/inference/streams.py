"""Reading a pipe, without making its first lines wait for its later ones."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from hdsa.data.readers import Request, read_reviews
from hdsa.data.readers.lines import is_live
from hdsa.data.review import Review

PAUSE_SECONDS = 0.02  # a silence this long ends a burst
PATIENCE_SECONDS = 0.25  # and so do shorter ones that add up to this, so that a steady trickle is answered too
READ_AHEAD = 256


class _Feed:
    """Reads reviews in a thread. It is a daemon, since a read from a silent pipe cannot be interrupted."""

    def __init__(self, reviews: Iterable[Review]) -> None:
        self._queue: Queue[Review | Exception] = Queue(READ_AHEAD)
        self._closed = False
        self.end: Exception | None = None
        self._stdin = sys.stdin  # or Python would close it on exit, and abort if the thread is reading it
        Thread(target=self._fill, args=[reviews], daemon=True).start()

    def _fill(self, reviews: Iterable[Review]) -> None:
        try:
            for review in reviews:
                self._queue.put(review)
                if self._closed:
                    return
            raise StopIteration
        except Exception as end:
            self._queue.put(end)

    def take(self, seconds: float | None = None) -> Review | None:
        """The next review, unless the feed has ended or is silent for that long."""
        with suppress(Empty):
            taken = self.end or self._queue.get(timeout=seconds)
            if isinstance(taken, Review):
                return taken
            self.end = taken
        return None

    def close(self) -> None:
        self._closed = True
        with suppress(Empty):
            self._queue.get_nowait()  # frees a reader that waits for room


def _bursts(reviews: Iterable[Review]) -> Iterator[Iterator[Review]]:
    """Cuts a stream where it pauses. Use up each burst before the next. A reader's error follows what it had read."""
    feed = _Feed(reviews)

    def burst(review: Review | None) -> Iterator[Review]:
        waited = 0.0
        while review:
            yield review
            started = time.monotonic()
            review = feed.take(PAUSE_SECONDS) if waited < PATIENCE_SECONDS else None
            waited += time.monotonic() - started

    try:
        while first := feed.take():
            yield burst(first)
    finally:
        feed.close()
    if feed.end and not isinstance(feed.end, StopIteration):
        raise feed.end


def read_bursts(file: Path, request: Request) -> Iterable[Iterator[Review]]:
    """A file's reviews in the stretches that are at hand together: one for a file on disk."""
    reviews = read_reviews(file, request)
    return _bursts(reviews) if is_live(file) else [reviews]
