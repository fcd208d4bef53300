"""Keeps the node alive through an exception that nobody expected, and makes it known."""

import math
import time
import traceback
from collections.abc import Callable
from types import TracebackType


class InternalErrors:
    """A context manager that swallows exceptions. Each place of failure is logged once."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.count = 0
        self.latest = ""
        self.latest_at = -math.inf  # on time.monotonic()
        self._log = log
        self._logged: set[tuple[str, int | None]] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        self.count += 1
        self.latest, self.latest_at = describe(error), time.monotonic()
        origin = traceback.extract_tb(trace)[-1]
        if (origin.filename, origin.lineno) not in self._logged:
            self._logged.add((origin.filename, origin.lineno))
            details = "".join(traceback.format_exception(error))
            self._log(f"going on after an internal error; please report it:\n{details}")
        return True


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".rstrip(": ")
