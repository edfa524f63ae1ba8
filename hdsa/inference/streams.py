"""Reading a pipe, without making its first lines wait for its later ones."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Condition, Thread

from hdsa.data.readers import Request, read_reviews
from hdsa.data.readers.lines import is_live
from hdsa.data.review import Review

# A burst may wait for more, since many reviews are scored faster together. Each review earns it a little more time.
FIRST_SECONDS, SECONDS_A_REVIEW, MOST_SECONDS = 0.02, 0.0005, 0.5
CHARACTERS_AHEAD = 1_000_000


class _Feed:
    """Reads reviews in a thread. It is a daemon, since a read from a silent pipe cannot be interrupted."""

    def __init__(self, reviews: Iterable[Review]) -> None:
        self._ready: list[Review] = []
        self._characters, self._changed = 0, Condition()
        self.ended = False
        self.error: Exception | None = None
        self._stdin = sys.stdin  # or Python would close it on exit, and abort if the thread is reading it
        Thread(target=self._fill, args=[reviews], daemon=True).start()

    def _fill(self, reviews: Iterable[Review]) -> None:
        try:
            for review in reviews:
                with self._changed:
                    self._ready.append(review)
                    self._characters += len(review.text) + 100  # an empty review takes room too
                    self._changed.notify()
                    self._changed.wait_for(lambda: self.ended or self._characters < CHARACTERS_AHEAD)
                if self.ended:
                    return
        except Exception as error:
            self.error = error
        self.end()

    def take(self, seconds: float | None = None) -> list[Review]:
        """All that has arrived. It is nothing if the feed has ended, or is silent for that long."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self.ended, seconds)
            taken, self._ready, self._characters = self._ready, [], 0
            self._changed.notify()
        return taken

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()


def _bursts(reviews: Iterable[Review]) -> Iterator[Iterator[Review]]:
    """Cuts a stream where it slows. Use up each burst before the next. A reader's error follows what it had read."""
    feed = _Feed(reviews)

    def burst(taken: list[Review]) -> Iterator[Review]:
        patience = FIRST_SECONDS
        while taken:
            yield from taken
            patience, started = min(patience + SECONDS_A_REVIEW * len(taken), MOST_SECONDS), time.monotonic()
            taken = feed.take(patience) if patience > 0 else []
            patience -= time.monotonic() - started

    try:
        while first := feed.take():
            yield burst(first)
    finally:
        feed.end()
    if feed.error:
        raise feed.error


def read_bursts(file: Path, request: Request) -> Iterable[Iterator[Review]]:
    """A file's reviews in the stretches that are at hand together: one for a file on disk."""
    reviews = read_reviews(file, request)
    return _bursts(reviews) if is_live(file) else [reviews]
