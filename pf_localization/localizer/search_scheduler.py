"""Searches of the whole map: one at a time, on a worker if there is one, and not too often."""

import math
from concurrent.futures import Executor, Future

from pf_localization.localizer.background import start
from pf_localization.localizer.candidates import Place, places_anywhere
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.motion.increment import STILL, Increment
from pf_localization.models.motion.local_map import Things
from pf_localization.models.prepared_map import PreparedMap

# A robot that stays lost must not hog the CPU. Each search is followed by a rest of this share of
# the time since the first, up to so many times a search's cost.
REST_SHARE, MAX_REST = 0.15, 250


class Search:
    """The searches since one break."""

    def __init__(self, executor: Executor | None) -> None:
        self._executor = executor
        self._job: Future[list[Place]] | None = None
        self.restart()

    def restart(self) -> None:
        """Forget them, and any that is under way."""
        if self._job:
            self._job.cancel()
        self._job = None
        self._matcher: ScanMatcher | None = None
        self._since = STILL  # the motion since the job's scan
        self._first = self._last = math.nan  # s

    @property
    def has_ended(self) -> bool:
        return self._job is not None and self._job.done()

    def move(self, increment: Increment) -> None:
        if self._job:
            self._since = self._since.then(increment)

    def begin(self, prepared: PreparedMap, things: Things, time: float) -> None:
        """Unless one is under way, or it is too soon."""
        if self._job or not len(things.scan):
            return
        if self._matcher is None:
            self._matcher, self._first = ScanMatcher(prepared.field), time
        else:
            cost = prepared.search.nominal_seconds
            rest = min(cost + REST_SHARE * abs(self._last - self._first), MAX_REST * cost)
            if abs(time - self._last) < rest:
                return
        self._last, self._since, matcher = time, STILL, self._matcher
        self._job = start(self._executor, lambda: places_anywhere(prepared, matcher, things))

    def results(self) -> list[Place] | None:
        """Of a search that has just ended, carried on to where the robot now is."""
        if self._job is None or not self._job.done():
            return None
        job, self._job = self._job, None
        return [Place(*self._since.applied(*place)) for place in job.result()]
