"""Bounded ways to overlap work. numpy, Arrow, hashing and file I/O all release the interpreter's lock."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any


def windowed_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], executor: Executor, window: int
) -> Iterator[Result]:
    """`executor.map` that draws an item only when fewer than `window` results are outstanding."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(work, item))
            del item
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def threaded_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
    """`map` on threads, in order. Holds one more item than there are threads."""
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from windowed_map(work, items, pool, threads + 1)


def map_streams[Item, Result](
    work: Callable[[Item], Result], streams: Iterable[tuple[Iterator[Item], int]], threads: int, room: int
) -> Generator[Result]:
    """`map` over the items of all streams. Each thread draws an item and works on it, while it is in its cache.

    Each stream has a size. Several are drawn from at once while their sizes fit `room`. Results come in the order in
    which their items were asked for, so each stream's keep theirs. Holds two more results than there are threads.
    """
    if threads <= 1:
        yield from map(work, chain.from_iterable(stream for stream, _ in streams))
        return
    shared = _SharedStreams(iter(streams), room, threads + 2)
    # Daemons, because one may be blocked on a pipe whose writer never ends.
    workers = [threading.Thread(target=shared.serve, args=[work], daemon=True) for _ in range(threads)]
    for worker in workers:
        worker.start()
    try:
        while future := shared.futures.get():
            results = future.result()
            del future
            shared.room.release()
            if results:
                yield results.pop()
    finally:
        shared.stop(threads)
        for worker in workers:
            worker.join(0.5)


class _SharedStreams[Item]:
    def __init__(self, streams: Iterator[tuple[Iterator[Item], int]], room: int, window: int) -> None:
        self._streams, self._room = streams, room
        self.futures: queue.SimpleQueue[Future[list[Any]] | None] = queue.SimpleQueue()
        self.room = threading.Semaphore(window)
        self._changed = threading.Condition()
        self._idle: deque[Iterator[Item]] = deque()  # Open streams that no thread is drawing from.
        self._open: dict[Iterator[Item], int] = {}  # With their sizes.
        self._waiting: tuple[Iterator[Item], int] | None = None  # The next, until there is room for it.
        self._opening = self._exhausted = self._stopped = False

    def stop(self, threads: int) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self.room.release(threads)

    def serve(self, work: Callable[[Item], Any]) -> None:
        while self.room.acquire() and (claim := self._claim()):
            future, stream = claim
            try:
                items = self._draw(stream) if stream else self._open_next()
                future.set_result([work(items.pop())] if items else [])
            except BaseException as error:
                future.set_exception(error)
                return
            del claim, future, stream

    def _claim(self) -> tuple[Future[list[Any]], Iterator[Item] | None] | None:
        """A place among the results, and a stream to draw from or else None to open one. None at the end."""
        with self._changed:
            while not self._stopped:
                if self._waiting and self._has_room(self._waiting[1]):
                    self._idle.append(self._waiting[0])
                    self._open.update([self._waiting])
                    self._waiting = None
                if self._idle or (not (self._opening or self._exhausted or self._waiting) and self._has_room(1)):
                    future: Future[list[Any]] = Future()
                    self.futures.put(future)
                    self._opening |= not self._idle
                    return future, self._idle.popleft() if self._idle else None
                if self._exhausted and not self._open:
                    self.futures.put(None)
                    break
                self._changed.wait()
        return None

    def _has_room(self, size: int) -> bool:
        return not self._open or sum(self._open.values()) + size <= self._room

    def _draw(self, stream: Iterator[Item]) -> list[Item]:
        items = list(islice(stream, 1))
        with self._changed:
            if items:
                self._idle.append(stream)
            else:
                del self._open[stream]
            self._changed.notify_all()
        return items

    def _open_next(self) -> list[Item]:
        stream = next(self._streams, None)
        with self._changed:
            self._opening, self._exhausted, self._waiting = False, stream is None, stream
            self._changed.notify_all()
        return []
