"""The Dask side of `workers`: starting or joining a cluster, and keeping it busy."""

import asyncio
import logging
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, wait

from pf_localization.errors import LocalizationError, printable

CONNECT_TIMEOUT = 10  # s
_LOCAL_SETTINGS = {
    # Dask opens its HTTP ports even with no dashboard. This leaves nothing on them.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,  # a local worker's death is seen at once
}


@contextmanager
def connect(jobs: int | None, scheduler: str | None, tasks: int) -> Iterator[Client]:
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            local = LocalCluster(
                n_workers=min(jobs or CPU_COUNT, tasks),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=0,  # else a worker that holds a large map would pause for good
                local_directory=stack.enter_context(TemporaryDirectory()),
                silence_logs=logging.CRITICAL,
                preload=[__name__],  # for `dask_setup`
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = Client(scheduler, timeout=CONNECT_TIMEOUT)
        except (OSError, ValueError, TypeError) as error:
            raise LocalizationError(f"cannot join the scheduler {scheduler}: {error}") from None
        with client:
            yield client


def dask_setup(worker: object) -> None:
    """Dask calls this in each local worker. Ctrl-C is for the command, which then stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def thread_count(client: Client) -> int:
    return sum(client.nthreads().values())


def run(
    client: Client, tasks: Mapping[str, Callable[[], str | None]]
) -> Generator[tuple[str, str | None], None, None]:
    """Each bag and its task's error, as they end. The scheduler retries a dead worker's task."""
    waiting = deque(tasks.items())
    running: dict[Future, str] = {}
    try:
        while waiting or running:
            # Dask blames a death on every task queued at that worker, so none is left to queue.
            for _ in range(min(max(thread_count(client), 1) - len(running), len(waiting))):
                bag, task = waiting.popleft()
                running[client.submit(task, pure=False)] = bag
            with suppress(asyncio.TimeoutError):  # to notice workers that have joined
                wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                error = _error_of(future)
                future.release()  # else Dask would run it again if its worker died
                yield running.pop(future), error
    except (OSError, CancelledError):
        raise LocalizationError("the connection to the scheduler was lost") from None


def _error_of(future: Future) -> str | None:
    if (error := future.exception()) is None:
        return future.result()
    if isinstance(error, KilledWorker):
        return "every worker that took it died, perhaps for lack of memory"
    return printable(f"the cluster could not run it: {type(error).__name__}: {error}")
