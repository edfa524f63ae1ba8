"""Cuts a review into windows of whole sentences."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice


def _filled(stops: Sequence[int], length: int, room: int) -> Iterator[range]:
    """Each window takes as many sentences as fit. Only a sentence that fits no window is cut."""
    start = 0
    while start < length:
        end = min(start + room, length)
        fitting = bisect_right(stops, end)
        if end < length and fitting and stops[fitting - 1] > start:
            end = stops[fitting - 1]
        yield range(start, end)
        start = end


def windows(stops: Sequence[int], length: int, room: int, most: int) -> list[range]:
    """At most `most` windows of up to `room` places. `stops` are the places where sentences end, in rising order.

    A review that needs more loses its middle, since people sum up at the start and at the end.
    """
    forward = list(islice(_filled(stops, length, room), most + 1))
    if len(forward) <= most:
        return forward
    head = forward[: most - most // 2]
    backward = _filled([length - stop for stop in reversed(stops)], length - head[-1].stop, room)
    tail = [range(length - window.stop, length - window.start) for window in islice(backward, most // 2)]
    return head + tail[::-1]
