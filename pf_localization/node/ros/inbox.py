"""Receives messages by draining the subscriptions' queues from a timer.

rclpy's executor rebuilds its wait set for every message, which costs more than a filter update.
So messages stay in the middleware's queues until the next tick, and wake nobody.
"""

import time
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from pf_localization.node.ros.gates import UNWATCHED

Handler = Callable[[Any, float], None]  # takes a message and its arrival on time.monotonic()


class Inbox:
    """Hands the messages of many subscriptions to their handlers, in order of arrival."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._handlers: dict[Any, tuple[Handler, Callable[[], bool]]] = {}
        self._last_drain = time.monotonic()

    def add(self, subscription: Any, handler: Handler, wanted: Callable[[], bool]) -> None:
        """Drain `subscription` from now on. While `wanted` says no, nothing is decoded."""
        subscription.callback_group = UNWATCHED
        self._handlers[subscription] = (handler, wanted)

    def remove(self, subscription: Any) -> None:
        del self._handlers[subscription]

    def drain(self) -> float:
        """Deliver all that has arrived, and return the present time."""
        self._follow_simulated_time()
        taken = [
            (received, handler, message)
            for subscription, (handler, wanted) in self._handlers.items()
            if wanted()
            for message, received in _take_all(subscription)
        ]
        now = time.monotonic()
        to_steady = now - time.time()
        for received, handler, message in sorted(taken, key=itemgetter(0)):
            # The middleware's time of receipt is on the wall clock, which may step. Some give 0.
            handler(message, min(max(received + to_steady, self._last_drain), now))
        self._last_drain = now
        return now

    def _follow_simulated_time(self) -> None:
        """Under use_sim_time rclpy subscribes to /clock itself, and simulators send it at 1 kHz."""
        for subscription in self._node.subscriptions:
            if subscription.msg_type is Clock:
                # With Fast DDS, even a watched QoS event wakes the executor for each message.
                for entity in (subscription, *subscription.event_handlers):
                    entity.callback_group = UNWATCHED
                for message, _ in _take_all(subscription):
                    subscription.callback(message)


def _take_all(subscription: Any) -> list[tuple[Any, float]]:
    """The queued messages, each with its wall time of receipt. A flood cannot hold us here."""
    messages = []
    with subscription.handle:
        for _ in range(subscription.qos_profile.depth):
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
            if taken is None:
                break
            messages.append((taken[0], taken[1]["received_timestamp"] * 1e-9))
    return messages
