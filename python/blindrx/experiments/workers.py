"""Spreads independent pieces of work over this machine's cores or a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@dataclass
class Workers:
    executor: Executor
    count: int

    def map(
        self, function: Callable[[Task], Outcome], tasks: Iterable[Task], ahead: int = 1
    ) -> Generator[Outcome, None, None]:
        """Outcomes in the order of the tasks, which may be endless. `ahead` wait for a worker."""
        running: deque[Future[Outcome]] = deque()
        try:
            for task in tasks:
                running.append(self.executor.submit(function, task))
                if len(running) >= self.count + ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


@contextmanager
def workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """`count` threads, by default one a core, or the Dask cluster at the address `scheduler`.

    Threads are enough, because the kernels release the GIL.
    """
    if scheduler is None:
        count = count or len(os.sched_getaffinity(0))
        # Once glibc has freed a block this large, it keeps a batch's arrays for the next batch.
        # Otherwise a quarter of the time goes to page faults.
        bytes(30 << 20)
        with threadpool_limits(1), ThreadPoolExecutor(count) as threads:
            yield Workers(threads, count)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("a scheduler needs Dask: pip install 'dask[distributed]'") from error
    with Client(scheduler, timeout=10) as client:
        yield Workers(client.get_executor(pure=False), count or 2 * sum(client.nthreads().values()))
