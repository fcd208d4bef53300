"""Tells programs and people how localization is going: a latched state, /diagnostics, the log."""

import math

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import String

from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.inputs.result import Result
from pf_localization.inputs.status import Status
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.node.internal_errors import InternalErrors
from pf_localization.node.publishers.sensor_health import SensorHealth, calibration_values
from pf_localization.node.publishers.status_log import StatusLog
from pf_localization.node.ros.endpoints import Endpoints, latched, reliable

PERIOD = 1.0  # s between diagnostics; a change of state goes out at once
ERROR_SHOWN_FOR = 10.0  # s that an internal error raises the level
LEVELS = {
    "info": DiagnosticStatus.OK,
    "warning": DiagnosticStatus.WARN,
    "error": DiagnosticStatus.ERROR,
}
STATE_LEVELS = {
    State.WAITING: "error",
    State.SEARCHING: "warning",
    State.TRACKING: "info",
    State.LOST: "error",
}


def log(node: Node, level: str, text: str) -> None:
    """Log at a level given by name. rclpy ties each line of source to one level."""
    if level == "error":
        node.get_logger().error(text)
    elif level == "warning":
        node.get_logger().warning(text)
    else:
        node.get_logger().info(text)


class Diagnostics:
    """`localization_state` and /diagnostics."""

    def __init__(self, endpoints: Endpoints, errors: InternalErrors) -> None:
        self._node = endpoints.node
        self._errors = errors
        self._state_publisher = endpoints.publisher(String, "localization_state", latched())
        self._diagnostics = endpoints.publisher(DiagnosticArray, "/diagnostics", reliable(10))
        self._state: State | None = None
        self._next = -math.inf
        self._estimate: Estimate | None = None
        self._scans = 0
        self._status_log = StatusLog()
        self._sensors = SensorHealth(self.notify)
        # Since the last diagnostics, in s.
        self._latencies: list[float] = []
        self._update_times: list[float] = []

    def notify(self, notice: Notice) -> None:
        log(self._node, notice.level, notice.text)

    def record(self, result: Result, now: float) -> None:
        """Take note of a scan whose result went out at `now`."""
        self._estimate = result.estimate
        self._sensors.record(result, now)
        self._scans += 1
        self._latencies.append(now - result.arrival)
        self._update_times.append(result.seconds)

    def publish(self, status: Status, pipeline: Pipeline, now: float) -> None:
        if status.state is not self._state:
            self._state = status.state
            self._state_publisher.publish(String(data=status.state.value))
        elif now < self._next:
            return
        self._next = now + PERIOD
        message = DiagnosticArray(
            status=[self._of_localization(status, pipeline, now), self._of_sensors(pipeline, now)]
        )
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)
        self._latencies.clear()
        self._update_times.clear()

    def begin_anew(self) -> None:
        """After an activation, inputs get as long to arrive as at the first start."""
        self._status_log = StatusLog()

    def log_changes(self, status: Status, now: float) -> None:
        if self._status_log.is_due(status, now):
            log(self._node, self._level(status), f"{status.state.value}: {status.reason}")

    def _level(self, status: Status) -> str:
        off_map = status.state is State.TRACKING and self._estimate and self._estimate.off_map
        return "warning" if off_map else STATE_LEVELS[status.state]

    def _of_localization(self, status: Status, pipeline: Pipeline, now: float) -> DiagnosticStatus:
        level, text = LEVELS[self._level(status)], f"{status.state.value}: {status.reason}"
        if now - self._errors.latest_at < ERROR_SHOWN_FOR:
            level = max(level, DiagnosticStatus.WARN)
            text += f"; internal error: {self._errors.latest}"
        return self._diagnosis("localization", level, text, self._values(status, pipeline))

    def _of_sensors(self, pipeline: Pipeline, now: float) -> DiagnosticStatus:
        faults = self._sensors.faults(pipeline, now)
        level = max((LEVELS[fault.level] for fault in faults), default=DiagnosticStatus.OK)
        text = "; ".join(fault.text for fault in faults) or "no fault found"
        values = {f"fault: {fault.kind}": fault.text for fault in faults}
        return self._diagnosis("sensors", level, text, values | calibration_values(pipeline))

    def _diagnosis(
        self, subject: str, level: bytes, text: str, values: dict[str, str]
    ) -> DiagnosticStatus:
        name = self._node.get_fully_qualified_name().lstrip("/")
        return DiagnosticStatus(
            level=level,
            name=f"{name}: {subject}",
            message=text,
            hardware_id=name,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )

    def _values(self, status: Status, pipeline: Pipeline) -> dict[str, str]:
        estimate = None if status.state is State.WAITING else self._estimate
        particles = estimate.particles if estimate else None
        dropped, bad = pipeline.dropped, pipeline.bad_messages
        return {
            "state": status.state.value,
            "fit": _text(estimate.fit if estimate else None, 1),
            "ess": _text(estimate.ess if estimate else None, 1),
            "particles": "" if particles is None else str(len(particles.states)),
            "latency_ms": _text(max(self._latencies, default=None), 1e3),
            "update_ms": _text(max(self._update_times, default=None), 1e3),
            "scans_used": str(self._scans),
            "scans_dropped": str(sum(dropped.values())),
            "internal_errors": str(self._errors.count),
            **{f"scans_dropped: {cause}": str(count) for cause, count in dropped.items()},
            **{f"bad_messages: {kind}": str(count) for kind, count in bad.items()},
        }


def _text(value: float | None, scale: float) -> str:
    return "" if value is None else f"{value * scale:.2f}"
