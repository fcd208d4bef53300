"""Runs a node's subscriptions and services, waking only for those that cannot wait.

rclpy's executor wakes for every message and rebuilds its wait set in Python, which takes 0.8 ms:
with TF and odometry at 50 Hz that is 8% of a core, several times what localizing costs. This one
sleeps until a request or an urgent message comes. All else stays in the middleware's queues until
then. It runs no timers, clients or QoS events.
"""

import time
import warnings
from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext
from operator import itemgetter
from typing import Any, NamedTuple

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from pf_localization.node.ros.subscriber import Subscriber, take_all

SHORTEST_PERIOD = 0.004  # s between wakes for messages; a flood is taken several at a time
RESPONSE_PATIENCE = 5.0  # s for the middleware to discover a client that awaits a response


class Response(NamedTuple):
    service: Any
    message: Any
    header: Any  # of its request
    deadline: float


class Executor:
    """Call `spin_once` from one thread.

    Args:
        guard: Entered around each callback. It may swallow exceptions.
    """

    def __init__(self, node: Node, guard: AbstractContextManager[None] | None = None) -> None:
        self.node = node
        self.subscribers: list[Subscriber] = []
        self.unsent: list[Response] = []
        self._guard = guard or nullcontext()
        self._delivered_at = self._rest_until = time.monotonic()

    def spin_once(self, timeout: float, deferred: Container[type] = ()) -> float:
        """Wait, deliver every message in order of arrival, and answer requests. Returns the time.

        Args:
            deferred: The types of service whose requests stay in their queues.
        """
        services = [each for each in self.node.services if each.srv_type not in deferred]
        requested = self._wait(services, timeout)
        now = self._deliver()
        again, self.unsent = self.unsent, []
        for response in again:
            if now < response.deadline and response.service in self.node.services:
                with self._guard:
                    self._send(response)
        for service in requested:
            if service in self.node.services:  # an earlier request may have destroyed it
                with self._guard:
                    self._answer(service)
        self._rest_until = now if requested else now + min(SHORTEST_PERIOD, timeout)
        return time.monotonic()

    def _wait(self, services: list[Any], timeout: float) -> list[Any]:
        """Returns the services that have a request."""
        if (rest := self._rest_until - time.monotonic()) > 0:
            time.sleep(rest)
            timeout = max(0.0, timeout - rest)
        urgent = [
            subscription
            for subscriber in self.subscribers
            if subscriber.urgent() and subscriber.wanted()
            for subscription in subscriber.subscriptions
        ]
        counts = (len(urgent), 0, 0, 0, len(services), 0)
        wait_set = rclpy_implementation.WaitSet(*counts, self.node.context.handle)
        for subscription in urgent:
            wait_set.add_subscription(subscription.handle)
        for service in services:
            wait_set.add_service(service.handle)
        wait_set.wait(round(timeout * 1e9))
        ready = wait_set.get_ready_entities("service")
        return [each for each in services if each.handle.pointer in ready] if ready else []

    def _deliver(self) -> float:
        ours = {each for subscriber in self.subscribers for each in subscriber.subscriptions}
        for subscription in self.node.subscriptions:
            if subscription not in ours:  # rclpy's own, to /clock
                for message, _ in take_all(subscription):
                    subscription.callback(message)
        taken = []
        for subscriber in self.subscribers:
            if subscriber.wanted():
                with self._guard:
                    for message, received in subscriber.take():
                        taken.append((received, subscriber.handler, message))
        now = time.monotonic()
        to_steady = now - time.time()
        for received, handler, message in sorted(taken, key=itemgetter(0)):
            # The middleware's time of receipt is on the wall clock, which may step. Some give 0.
            with self._guard:
                handler(message, min(max(received + to_steady, self._delivered_at), now))
        self._delivered_at = now
        return now

    def _answer(self, service: Any) -> None:
        request, header = service.handle.service_take_request(service.srv_type.Request)
        if header is not None:
            response = service.srv_type.Response()
            with self._guard:  # Nav2 would wait for ever for a response that never comes
                response = service.callback(request, response)
            self._send(Response(service, response, header, time.monotonic() + RESPONSE_PATIENCE))

    def _send(self, response: Response) -> None:
        """Just after a start, a request can come before its client has been discovered.

        rclpy then drops the response with a warning, and Nav2's manager would hang.
        """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            response.service.send_response(response.message, response.header)
        if any("failed to send response" in str(each.message) for each in caught):
            self.unsent.append(response)
