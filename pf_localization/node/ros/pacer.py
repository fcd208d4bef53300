"""Chooses when the timer ticks next. Waking is the node's main cost, and lidars are punctual."""

from collections import deque

TICK = 0.02  # s between ticks while a scan is overdue, or is waiting for its odometry
SHORTEST_TICK = 0.01  # s; faster scans are taken several at a time
LONGEST_TICK = 0.1  # s; for the heartbeat, and for the other topics' queues
MARGIN = 0.002  # s after a scan is due, by when it has mostly come


class Pacer:
    """Sleeps from one scan until the next is due, judging by the shortest recent gap."""

    def __init__(self) -> None:
        self._last: float | None = None
        self._gaps: deque[float] = deque(maxlen=20)
        self._unanswered = 0

    def scan_arrived(self, arrival: float) -> None:
        if self._last is not None:
            self._gaps.append(arrival - self._last)
        self._last = arrival
        self._unanswered += 1

    def scans_answered(self, count: int) -> None:
        self._unanswered -= count

    def delay(self, now: float) -> float:
        """Seconds until the next tick."""
        if self._last is None or not self._gaps or self._unanswered > 0:
            return TICK
        until_due = self._last + min(self._gaps) + MARGIN - now
        return min(max(until_due, SHORTEST_TICK), LONGEST_TICK) if until_due > 0 else TICK
