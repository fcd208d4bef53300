"""Long work, on a worker if there is one."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")


def start(executor: Executor | None, work: Callable[[], T]) -> Future[T]:
    """Without an executor, the work is done by the time that this returns."""
    if executor:
        return executor.submit(work)
    done: Future[T] = Future()
    done.set_result(work())
    return done
