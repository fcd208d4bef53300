"""Running one task for each bag, on a cluster or in this process, so that each fails alone."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from tqdm import tqdm

from pf_localization.errors import LocalizationError, printable

tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a worker leaks on Ctrl-C

Task = Callable[[], object]
Ending = tuple[str, str | None]  # a bag, and why its task failed, if it did


@dataclass(frozen=True)
class Workers:
    """A local cluster of `jobs` processes, by default one a core, or the one at `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.scheduler is not None:
            raise LocalizationError("give --jobs or --scheduler, not both")
        if self.jobs is not None and self.jobs < 1:
            raise LocalizationError(f"--jobs must be at least 1, not {self.jobs}")


def has_dask() -> bool:
    return find_spec("distributed") is not None


def require_dask() -> None:
    if not has_dask():
        raise LocalizationError(
            "this needs Dask, which is not installed. In the project's clone, run:"
            f" {sys.executable} -m pip install '.[fleet]'"
        )


def run_tasks(tasks: Mapping[str, Task], workers: Workers | None, progress: bool) -> dict[str, str]:
    """Run each bag's task, here if there are no `workers`. Returns the error of each that failed.

    Tasks hand their results over as files, so no process holds more than one bag's.
    """
    errors: dict[str, str] = {}
    attempts = {bag: partial(_attempt, task) for bag, task in tasks.items()}
    endings: Iterator[Ending] = ((bag, attempt()) for bag, attempt in attempts.items())
    with ExitStack() as stack:
        if workers and tasks:
            from pf_localization.fleet import cluster

            client = stack.enter_context(
                cluster.connect(workers.jobs, workers.scheduler, len(tasks))
            )
            if progress and not cluster.thread_count(client):
                _say(f"Waiting for a worker to join {workers.scheduler}")
            endings = stack.enter_context(closing(cluster.run(client, attempts)))
        # The bar shows only on a terminal, and the lines serve a log too.
        shown = progress and len(tasks) > 1
        bar = tqdm(total=len(tasks), unit="bag", leave=False, disable=None if shown else True)
        stack.enter_context(bar)
        for count, (bag, error) in enumerate(endings, start=1):
            if error is not None:
                errors[bag] = error
            if shown:
                _say(f"[{count}/{len(tasks)}] {bag}: {'done' if error is None else 'failed'}")
            bar.update()
    return errors


def _attempt(task: Task) -> str | None:
    try:
        task()
    except LocalizationError as error:
        return str(error)
    except SystemError:  # how Ctrl-C comes out of a Numba kernel
        raise
    except Exception as error:  # even a bug must not cost the other bags
        return printable(f"{type(error).__name__}: {error}")
    finally:
        gc.collect()  # a replay's parts refer to each other, and its arrays would pile up
    return None


def _say(line: str) -> None:
    tqdm.write(printable(line), file=sys.stderr)
