"""The node's side of the bond with Nav2's lifecycle manager, as bondcpp speaks it."""

import math
import uuid

from bond.msg import Status
from rclpy.serialization import deserialize_message

from pf_localization.node.ros.conversions import to_time
from pf_localization.node.ros.endpoints import Endpoints, reliable
from pf_localization.node.ros.executor import Executor

CONNECT_TIMEOUT = 10.0  # s of beating with no manager, after which we stop
HEARTBEAT_TIMEOUT = 4.0  # s; only announced. A silent manager is no reason to stop localizing.
EARLY = 0.02  # s; better to beat this much too soon than a tick late


class Bond:
    """Beats from `start` until either side ends the bond."""

    def __init__(self, executor: Executor) -> None:
        self._sending, self._listening = Endpoints(executor), Endpoints(executor)
        # Made early, so that discovery does not use up the 2 s allowed for the first beat.
        self._publisher = self._sending.publisher(Status, "bond", reliable(5))
        self._id = executor.node.get_name()
        self._status: Status | None = None  # None while there is no bond
        self._last_beat = self._give_up_at = 0.0

    def start(self, now: float) -> None:
        """Begin a new bond."""
        self._status = Status(
            id=self._id, instance_id=str(uuid.uuid4()), heartbeat_timeout=HEARTBEAT_TIMEOUT
        )
        self._last_beat, self._give_up_at = -math.inf, now + CONNECT_TIMEOUT
        # A fresh subscription cannot hold the farewell of the previous bond.
        self._listening.subscribe(Status, "bond", reliable(100), self._on_status, raw=True)

    def tick(self, period: float, now: float) -> None:
        """Beat if it is time. A period of zero means never."""
        if self._status is None:
            return
        self._status.heartbeat_period = period
        if now >= self._give_up_at:
            self.stop(now)
        elif now >= self._last_beat + period - EARLY:
            self._last_beat = max(self._last_beat + period, now)
            self._send(self._status, True, now)

    def stop(self, now: float) -> None:
        """Break the bond, and say so."""
        if self._status is not None:
            self._send(self._status, False, now)
            self._status = None
            self._listening.close()

    def close(self) -> None:
        self._listening.close()
        self._sending.close()

    def _send(self, status: Status, active: bool, now: float) -> None:
        if status.heartbeat_period > 0:
            status.header.stamp = to_time(round(now * 1e9))
            status.active = active
            self._publisher.publish(status)

    def _on_status(self, data: bytes, arrival: float) -> None:
        # All of Nav2's servers share the topic: decode only what may be meant for us.
        if self._status is None or self._id.encode() not in data:
            return
        status = deserialize_message(data, Status)
        if status.id == self._id and status.instance_id != self._status.instance_id:
            self._give_up_at = math.inf if status.active else arrival
