"""Deadlines, a thread pool that a deadline or Ctrl-C can stop, and a thread that works ahead."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Generic, NamedTuple, ParamSpec, TypeVar

Task = TypeVar("Task")
Part = TypeVar("Part")
Scratch = TypeVar("Scratch")
Result = TypeVar("Result")
P = ParamSpec("P")


class OutOfTimeError(Exception):
    """A deadline has passed. The solver catches this, and returns the best safe result so far."""


class Deadline(NamedTuple):
    at: float = math.inf
    clock: Callable[[], float] = time.monotonic

    def left(self) -> float:
        return self.at - self.clock()

    def check(self) -> None:
        """Raise OutOfTimeError if the deadline has passed. Call this between batches of work."""
        if self.left() <= 0:
            raise OutOfTimeError

    def earlier(self, seconds: float) -> "Deadline":
        return Deadline(self.at - seconds, self.clock)


NEVER = Deadline()


def no_report(share: float) -> None:
    """A progress callback that does nothing."""


class Job(NamedTuple):
    """How a piece of work is to be run."""

    threads: int = 1
    deadline: Deadline = NEVER
    report: Callable[[float], None] = no_report  # Gets the share done.

    def part(self, start: float, end: float) -> "Job":
        """The same job, with its progress scaled to run from `start` to `end`."""
        return self._replace(report=lambda done: self.report(start + done * (end - start)))


class Workers(Generic[Scratch]):
    """A pool with scratch for each thread. The deadline, or leaving `with`, stops tasks when they yield."""

    def __init__(self, threads: int, new_scratch: Callable[[], Scratch], deadline: Deadline = NEVER) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._new_scratch = new_scratch
        self._deadline = deadline
        self._local = threading.local()
        self._stopped = threading.Event()

    def __enter__(self) -> "Workers[Scratch]":
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def run(
        self,
        work: Callable[[Task, Scratch], Iterable[Part]],
        tasks: Sequence[Task],
        report: Callable[[float], None],
    ) -> list[Part]:
        """Collect what `work` yields, in task order. `report` gets the share done, on this thread."""

        def finish(task: Task) -> list[Part]:
            self._deadline.check()
            if not hasattr(self._local, "scratch"):
                self._local.scratch = self._new_scratch()
            parts = []
            for part in work(task, self._local.scratch):
                if self._stopped.is_set():
                    break
                self._deadline.check()
                parts.append(part)
            return parts

        futures = [self._pool.submit(finish, task) for task in tasks] if self._pool else []
        results: list[Part] = []
        # Waiting for the last too wakes this thread a few times a second, not after every task.
        finished = (_result(each, futures[-1]) for each in futures) if self._pool else map(finish, tasks)
        for done, parts in enumerate(finished, 1):
            results += parts
            report(done / len(tasks))
        return results


class Background:
    """A second thread, if there may be one, for work that is needed later. Leaving `with` drops the rest."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(1) if threads > 1 else None

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, work: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Callable[[], Result]:
        """Returns a function that gives the result or raises the error. With one thread, work waits for that.

        `work` must not warn, nor change anything that the caller reads. Keep it short: Ctrl-C waits for it.
        """
        call = partial(work, *args, **kwargs)
        return partial(_result, self._pool.submit(call)) if self._pool else cache(call)


def _result(future: Future[Result], *others: Future[Result]) -> Result:
    while not future.done():
        wait([future, *others], 0.1)  # On Windows, Ctrl-C is noticed only between waits.
    return future.result()
