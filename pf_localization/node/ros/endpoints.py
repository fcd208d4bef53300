"""Topics and services that are created together and destroyed together."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from pf_localization.node.ros.executor import Executor
from pf_localization.node.ros.subscriber import Handler, Subscriber


def reliable(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth)


def best_effort(depth: int) -> QoSProfile:
    """As a subscriber, this hears reliable publishers too."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Endpoints:
    """Creates endpoints on the executor's node, and destroys them all on `close`."""

    def __init__(self, executor: Executor) -> None:
        self.node = executor.node
        self._executor = executor
        self._undo = ExitStack()

    def publisher(self, message_type: type, topic: str, qos: QoSProfile) -> Any:
        publisher = self.node.create_publisher(message_type, topic, qos)
        self._undo.callback(self.node.destroy_publisher, publisher)
        return publisher

    def subscribe(
        self, message_type: type, topic: str, qos: QoSProfile, handler: Handler, **options: Any
    ) -> Subscriber:
        """The options are those of `Subscriber`."""
        subscriber = Subscriber(self.node, message_type, topic, qos, handler, **options)
        self._undo.callback(subscriber.close)
        self._executor.subscribers.append(subscriber)
        self._undo.callback(self._executor.subscribers.remove, subscriber)
        return subscriber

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
