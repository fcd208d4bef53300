"""Keeping every scan around the worst incidents, within a budget."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from pf_localization.analysis.incidents import Incident

MAX_FRAMES = 2_400
BEFORE, AFTER = 4.0, 6.0  # s around an incident's beginning, and around its end
MAX_BEFORE, MAX_AFTER = 80, 120  # scans, for a fast lidar
LOST_SHARE = 4  # clips of a lost pose, for each one of any other kind

T = TypeVar("T")


class Clips(Generic[T]):
    def __init__(self) -> None:
        self.frames: dict[int, T] = {}  # by the scan's number
        self._recent: deque[tuple[int, float, T]] = deque(maxlen=MAX_BEFORE)
        self._clips: dict[Incident, set[int]] = {}
        self._users: Counter[int] = Counter()  # clips may overlap
        self._filling: dict[Incident, tuple[int, float]] = {}  # up to which scan and time

    def add(self, scan: int, time: float, frame: T, incidents: Iterable[Incident]) -> None:
        """Take a scan's frame, and the incidents that begin or end with it."""
        for incident in incidents:
            self._filling[incident] = scan + MAX_AFTER, time + AFTER
            for earlier, its_time, its_frame in self._recent:
                if its_time >= time - BEFORE or earlier == scan - 1:
                    self._keep(incident, earlier, its_frame)
        self._recent.append((scan, time, frame))
        for incident, (last_scan, last_time) in list(self._filling.items()):
            self._keep(incident, scan, frame)
            if scan >= last_scan or time >= last_time:
                del self._filling[incident]
        while len(self.frames) > MAX_FRAMES and len(self._clips) > len(self._filling):
            self._drop_the_least()

    def _keep(self, incident: Incident, scan: int, frame: T) -> None:
        clip = self._clips.setdefault(incident, set())
        if scan not in clip:
            clip.add(scan)
            self.frames[scan] = frame
            self._users[scan] += 1

    def _drop_the_least(self) -> None:
        """The smallest incident of the kind that has more than its share."""
        whole = [incident for incident in self._clips if incident not in self._filling]
        counts = Counter(incident.kind for incident in whole)
        kind = max(counts, key=lambda kind: counts[kind] / (LOST_SHARE if kind == "lost" else 1))
        least = min((each for each in whole if each.kind == kind), key=lambda each: each.size)
        for scan in self._clips.pop(least):
            self._users[scan] -= 1
            if not self._users[scan]:
                del self._users[scan], self.frames[scan]
