"""Callback groups that keep their members out of the executor's wait set.

rclpy builds that set anew, in Python, each time it wakes. With every topic and service in it,
waking costs several times as much as localizing.
"""

import time
from typing import Any

from rclpy.callback_groups import CallbackGroup


class Gate(CallbackGroup):
    """Its members are watched only while it is open."""

    is_open = False

    def can_execute(self, entity: Any) -> bool:
        return self.is_open

    def beginning_execution(self, entity: Any) -> bool:
        return self.is_open

    def ending_execution(self, entity: Any) -> None:
        pass


class Occasional(Gate):
    """Opens briefly every so often, and stays open while requests keep coming."""

    CLOSED_FOR = 0.35  # s that a first request may wait
    AFTER_REQUEST = 1.0  # s
    # Two, because an overdue timer runs between the wait and the services that it found ready.
    TICKS_OPEN = 2

    _ticks_left = 0
    _opens_at = _busy_until = 0.0

    def tick(self, now: float) -> None:
        if now >= self._opens_at:
            self._ticks_left = self.TICKS_OPEN
        self.is_open = self._ticks_left > 0 or now < self._busy_until
        if self._ticks_left:
            self._ticks_left -= 1
            self._opens_at = now + self.CLOSED_FOR

    def ending_execution(self, entity: Any) -> None:
        self._busy_until = time.monotonic() + self.AFTER_REQUEST


UNWATCHED = Gate()  # never opens: for what the inbox drains, and for events that nobody needs
