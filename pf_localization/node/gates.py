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
    """Open for two ticks in ten, and so a service answers within 0.2 s."""

    _ticks = 0

    def tick(self) -> None:
        self._ticks += 1
        # Two, because an overdue timer runs between the wait and the services that it found ready.
        self.is_open = self._ticks % 10 < 2


UNWATCHED = Gate()  # never opens: for what the inbox drains, and for events that nobody needs
