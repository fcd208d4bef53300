"""Receives one topic, whatever QoS its publishers offer.

No single QoS does: a reliable subscription hears no best-effort publisher, and a best-effort one
loses most messages over 512 KB. So there is a subscription for each kind of publisher.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

Handler = Callable[[Any, float], None]  # takes a message and its arrival on time.monotonic()


class Delivery(NamedTuple):
    """The two QoS policies that a publisher must offer if a subscription asks for them."""

    reliability: Any
    durability: Any


@dataclass(eq=False)
class Subscriber:
    """Starts with the QoS that it is given."""

    node: Node
    message_type: Any
    topic: str
    qos: QoSProfile
    handler: Handler
    wanted: Callable[[], bool] = lambda: True  # while it says no, nothing is taken or decoded
    urgent: Callable[[], bool] = lambda: False  # while it says yes, a message wakes the executor
    raw: bool = False  # hand over the bytes, undecoded
    also_best_effort: bool = False  # for single messages, which cannot wait for `match_publishers`
    _subscriptions: dict[Delivery, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._asked = Delivery(self.qos.reliability, self.qos.durability)
        self._needed = {self._asked}
        if self.also_best_effort:
            self._needed.add(self._asked._replace(reliability=ReliabilityPolicy.BEST_EFFORT))
        self._recently_sent: deque[int] = deque(maxlen=2 * self.qos.depth)
        self._keep(self._needed)

    @property
    def subscriptions(self) -> list[Any]:
        return list(self._subscriptions.values())

    def take(self) -> Iterator[tuple[Any, float]]:
        """The queued messages, each once, with its time of receipt in s on the wall clock."""
        for subscription in self._subscriptions.values():
            for message, info in take_all(subscription):
                sent = info["source_timestamp"]
                if len(self._subscriptions) == 1 or not sent or sent not in self._recently_sent:
                    self._recently_sent.append(sent)
                    yield message, info["received_timestamp"] * 1e-9

    def match_publishers(self) -> set[str]:
        """Follow the publishers' QoS. Returns the types, other than ours, that they publish."""
        package = self.message_type.__module__.partition(".")[0]
        ours = f"{package}/msg/{self.message_type.__name__}"
        publishers = self.node.get_publishers_info_by_topic(self.topic)
        needed = {self._best(each.qos_profile) for each in publishers if each.topic_type == ours}
        # An old subscription stays for one more round, so that nothing is lost in the change.
        before, self._needed = self._needed, needed or {self._asked}
        self._keep(before | self._needed)
        return {each.topic_type for each in publishers} - {ours}

    def close(self) -> None:
        self._keep(set())

    def _best(self, offered: QoSProfile) -> Delivery:
        """As reliable as is offered, and latched only if we asked for that."""
        reliable = offered.reliability == ReliabilityPolicy.RELIABLE
        volatile = offered.durability == DurabilityPolicy.VOLATILE
        return Delivery(
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.VOLATILE if volatile else self._asked.durability,
        )

    def _keep(self, deliveries: set[Delivery]) -> None:
        for delivery in self._subscriptions.keys() - deliveries:
            self.node.destroy_subscription(self._subscriptions.pop(delivery))
        for delivery in deliveries - self._subscriptions.keys():
            qos = QoSProfile(depth=self.qos.depth, **delivery._asdict())
            self._subscriptions[delivery] = self.node.create_subscription(
                self.message_type, self.topic, lambda _: None, qos, raw=self.raw
            )


def take_all(subscription: Any) -> Iterator[tuple[Any, Any]]:
    """The queued messages, each with the middleware's information. A flood cannot hold us here."""
    for _ in range(subscription.qos_profile.depth):
        taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken
