"""Callback groups that keep their members out of the executor's wait set.

rclpy builds that set anew, in Python, each time it wakes. With every topic and service in it,
waking costs several times as much as localizing.
"""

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

    PERIOD = 20  # ticks; the longest that a first request waits
    # Two, because an overdue timer runs between the wait and the services that it found ready.
    BRIEFLY = 2
    AFTER_REQUEST = 50

    _ticks = _open_until = 0

    def tick(self) -> None:
        self._ticks += 1
        self.is_open = self._ticks % self.PERIOD < self.BRIEFLY or self._ticks < self._open_until

    def ending_execution(self, entity: Any) -> None:
        self._open_until = self._ticks + self.AFTER_REQUEST


UNWATCHED = Gate()  # never opens: for what the inbox drains, and for events that nobody needs
