"""Two bounded ways to overlap work. numpy, Arrow, hashing and file I/O all release the interpreter's lock."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def windowed_map(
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


def threaded_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """`map` on threads, in order. Holds one more item than there are threads."""
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from windowed_map(work, items, pool, threads + 1)


def interleaved(lanes: Iterable[Iterable[Item]], threads: int) -> Iterator[Item]:
    """Read `threads` lanes at once in the background. Each lane's items keep their order; one thread keeps all."""
    remaining = iter(lanes)
    ready: queue.Queue[tuple[str, Any]] = queue.Queue(1)
    turn, stopped = threading.Lock(), threading.Event()

    def offer(kind: str, value: Any = None) -> bool:
        while not stopped.is_set():
            try:
                ready.put((kind, value), timeout=0.05)
                return True
            except queue.Full:
                continue
        return False

    def read() -> None:
        try:
            while not stopped.is_set():
                with turn:
                    lane = next(remaining, None)
                if lane is None or not all(offer("item", item) for item in lane):
                    break
            offer("done")
        except BaseException as error:
            offer("error", error)

    # Daemons, because a reader may be blocked on a pipe whose writer never ends.
    readers = [threading.Thread(target=read, daemon=True) for _ in range(threads)]
    for reader in readers:
        reader.start()
    try:
        while threads:
            kind, value = ready.get()
            if kind == "error":
                raise value
            if kind == "done":
                threads -= 1
            else:
                yield value
    finally:
        stopped.set()
        for reader in readers:
            reader.join(0.5)
