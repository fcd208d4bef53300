"""Passes a played bag's TF on, without the map→odom of the localizer that ran at the time."""

from functools import partial
from typing import Any

from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from pf_localization.node.ros.endpoints import Endpoints, latched, reliable
from pf_localization.node.ros.executor import Executor
from pf_localization.node.ros.process import ros_process

LONGEST_WAIT = 0.1  # s


class BagTfFilter(Node):
    """Relays /recorded/tf and /recorded/tf_static, less the global frame's children."""

    def __init__(self) -> None:
        super().__init__("bag_tf_filter")
        self._global_frame = self.declare_parameter("global_frame_id", "map").value.lstrip("/")
        self.loop = Executor(self)
        endpoints = Endpoints(self.loop)
        for topic, qos in (("/tf", reliable(100)), ("/tf_static", latched(100))):
            relay = partial(self._relay, endpoints.publisher(TFMessage, topic, qos))
            endpoints.subscribe(TFMessage, f"/recorded{topic}", qos, relay, urgent=lambda: True)

    def _relay(self, publisher: Any, message: TFMessage, _: float) -> None:
        kept = [
            transform
            for transform in message.transforms
            if transform.header.frame_id.lstrip("/") != self._global_frame
        ]
        if kept:
            publisher.publish(TFMessage(transforms=kept))


def main() -> None:
    """Run the filter until a signal."""
    with ros_process() as running:
        node = BagTfFilter()
        while running():
            node.loop.spin_once(LONGEST_WAIT)
