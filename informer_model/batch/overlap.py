"""Read, segment and write at once, through queues of fixed length."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_DEPTH = 3


def overlap(items: Iterable[Item], work: Callable[[Item], Result], finish: Callable[[Item, Result], None]) -> None:
    """`work` runs on this thread, in order; `items` and `finish` have a thread each. No item may be None.

    Whatever ends it, every result that was worked out has been passed to `finish`, unless that itself failed.
    """
    iterator = iter(items)
    failed = False

    def finish_unless_failed(item: Item, result: Result) -> None:
        nonlocal failed
        if not failed:
            failed = True
            finish(item, result)
            failed = False

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reads = deque(reader.submit(next, iterator, None) for _ in range(_DEPTH))
        writes: deque[Future[None]] = deque()
        try:
            while (item := reads.popleft().result()) is not None:
                reads.append(reader.submit(next, iterator, None))
                writes.append(writer.submit(finish_unless_failed, item, work(item)))
                if len(writes) > _DEPTH:
                    writes.popleft().result()
        finally:
            for read in reads:
                read.cancel()
            for write in writes:
                write.result()
