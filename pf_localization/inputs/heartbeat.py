"""Whether an input is still arriving."""

from collections import deque

OVERDUE = 0.7  # s after a message was due


class Heartbeat:
    def __init__(self) -> None:
        self.last: float | None = None
        self._gaps: deque[float] = deque(maxlen=9)

    def beat(self, arrival: float) -> None:
        if self.last is not None and arrival > self.last:
            self._gaps.append(arrival - self.last)
        self.last = arrival

    def silence(self, now: float) -> float | None:
        """Seconds since the last message, if the next is overdue."""
        if self.last is None or now - self.last <= OVERDUE:
            return None
        period = sorted(self._gaps)[len(self._gaps) // 2] if self._gaps else 1.0
        return now - self.last if now - self.last > period + OVERDUE else None
