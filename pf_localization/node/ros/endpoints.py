"""Topics and services that are created together and destroyed together."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from pf_localization.node.ros.gates import UNWATCHED
from pf_localization.node.ros.inbox import Handler, Inbox


def reliable(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth)


def best_effort(depth: int) -> QoSProfile:
    """As a subscriber, this hears reliable publishers too."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Endpoints:
    """Creates endpoints on a node, and destroys them all on `close`."""

    def __init__(self, node: Node, inbox: Inbox) -> None:
        self.node = node
        self._inbox = inbox
        self._undo = ExitStack()

    def publisher(self, message_type: type, topic: str, qos: QoSProfile) -> Any:
        # The group keeps the publisher's QoS events out of the executor's wait set.
        publisher = self.node.create_publisher(message_type, topic, qos, callback_group=UNWATCHED)
        self._undo.callback(self.node.destroy_publisher, publisher)
        return publisher

    def subscribe(
        self,
        message_type: type,
        topic: str,
        qos: QoSProfile,
        handler: Handler,
        *,
        wanted: Callable[[], bool] = lambda: True,
        raw: bool = False,
        warn_of_qos: bool = False,
    ) -> None:
        """Subscribe through the inbox.

        Args:
            wanted: While it says no, the messages are left to the middleware.
            raw: Hand over the bytes, undecoded.
            warn_of_qos: Let rclpy log incompatible publishers, at a cost for each message.
        """
        subscription = self.node.create_subscription(
            message_type,
            topic,
            lambda _: None,
            qos,
            callback_group=None if warn_of_qos else UNWATCHED,
            raw=raw,
        )
        self._undo.callback(self.node.destroy_subscription, subscription)
        self._inbox.add(subscription, handler, wanted)
        self._undo.callback(self._inbox.remove, subscription)

    def service(self, service_type: type, name: str, action: Callable[[Any], None]) -> None:
        """Serve requests whose response is empty."""

        def serve(request: Any, response: Any) -> Any:
            action(request)
            return response

        service = self.node.create_service(service_type, name, serve)
        self._undo.callback(self.node.destroy_service, service)

    def close(self) -> None:
        """Destroy all that was created. The object can then be used again."""
        self._undo.close()
