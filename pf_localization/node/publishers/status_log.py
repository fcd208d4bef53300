"""Decides which changes of state reach the log, so that a normal start logs no complaint."""

import math

from pf_localization.inputs.status import Status
from pf_localization.localizer.estimate import State

SETTLING = 2.0  # s that a start, a search, or a new reason for the same state may take unlogged
REMINDER = 30.0  # s between log lines while something stays wrong


class StatusLog:
    """Follows the status, tick by tick."""

    def __init__(self) -> None:
        self._state: State | None = None
        self._logged: Status | None = None
        self._quiet_since = 0.0  # the last log line or change of state

    def is_due(self, status: Status, now: float) -> bool:
        if status.state is not self._state:
            self._state, self._quiet_since = status.state, now
        if now - self._quiet_since < self._patience(status):
            return False
        self._logged, self._quiet_since = status, now
        return True

    def _patience(self, status: Status) -> float:
        if status == self._logged:
            return math.inf if status.state is State.TRACKING else REMINDER
        logged_state = self._logged.state if self._logged else State.WAITING
        return SETTLING if status.state in (logged_state, State.SEARCHING) else 0.0
