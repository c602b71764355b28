"""Where a fit's arithmetic runs: never on the caller's thread, unless that has only one core to use.

torch splits operations over a team of OpenMP threads that belongs to the calling thread. The team slows small
operations many times over while another process is busy, and a forked child waits for ever for a team that it has
not inherited. So small jobs go to workers that have none, and each large one to a new thread, whose team ends
with it.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def compute(job: Callable[[], Result], large: bool = False) -> Result:
    """The result of `job`, worked out on one core or, if it is `large`, on all that the caller allows."""
    threads = _allowed_threads()
    if threads == 1:
        return job()
    return _on_a_new_thread(job) if large else _workers.submit(job).result()


def spread(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with each item on one core and as many at once as the caller allows."""
    threads = _allowed_threads()
    if threads == 1:
        yield from map(job, items)
        return
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(_workers.submit(lambda item=item: job(item)))  # type: ignore[misc]
        if len(running) == threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


class _Workers:
    """Threads that use one core each. They start when first needed, and afresh in a forked child."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.starting = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), "amctk", self._use_one_core)

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        try:
            return self.pool.submit(job)
        except RuntimeError:  # pools close when the main thread ends, and other threads may outlive it
            done: Future[Result] = Future()
            done.set_result(job())
            return done

    def _use_one_core(self) -> None:
        # torch's setting is per thread, but also becomes the default for new threads. Another puts that back.
        with self.starting:
            default = torch.get_num_threads()
            torch.set_num_threads(1)
            restorer = threading.Thread(target=torch.set_num_threads, args=(default,))
            restorer.start()
            restorer.join()


def _allowed_threads() -> int:
    # A thread takes the default when it first asks, which must not be while a worker has changed that.
    with _workers.starting:
        return torch.get_num_threads()


def _on_a_new_thread(job: Callable[[], Result]) -> Result:
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            _allowed_threads()
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="amctk")
    thread.start()
    thread.join()
    return outcome.result()


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)
