"""Progress bars."""

from threading import RLock

from tqdm import tqdm


class Bar(tqdm):
    """Locks only threads. tqdm's own lock is a semaphore, which starts a helper process and leaks on a signal."""


Bar.set_lock(RLock())
