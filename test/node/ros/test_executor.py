import threading

import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import String
from std_srvs.srv import Empty

from pf_localization.node.ros.endpoints import Endpoints, best_effort, latched, reliable
from pf_localization.node.ros.executor import Executor
from pf_localization.node.ros.subscriber import Subscriber

FOR_EVER = 30.0  # s


def test_a_request_ends_the_sleep_and_is_answered_after_the_messages_before_it(rig):
    loop, events = Executor(rig.node), []
    endpoints = Endpoints(loop)
    endpoints.subscribe(String, "words", reliable(5), lambda word, _: events.append(word.data))
    endpoints.service(Empty, "ask", lambda _: events.append("request"))
    words = rig.other.create_publisher(String, "words", reliable(5))
    client = rig.other.create_client(Empty, "ask")
    rig.until(lambda: client.service_is_ready() and words.get_subscription_count())

    def speak_then_ask():
        words.publish(String(data="word"))
        client.call_async(Empty.Request())

    threading.Timer(0.1, speak_then_ask).start()
    loop.spin_once(FOR_EVER)
    assert events == ["word", "request"]


def test_a_response_that_cannot_be_sent_yet_is_kept_for_a_while(rig, monkeypatch):
    monkeypatch.setattr("pf_localization.node.ros.executor.RESPONSE_PATIENCE", 1.0)
    loop, requests = Executor(rig.node), []
    Endpoints(loop).service(Empty, "ask", requests.append)
    # With this QoS its requests arrive but it never matches the responses, as if undiscovered.
    deaf = rig.other.create_client(Empty, "ask", qos_profile=latched())
    for _ in range(20):
        if not requests:
            deaf.call_async(Empty.Request())
            loop.spin_once(1.0)
    (response,) = loop.unsent
    loop.spin_once(0.0)
    assert loop.unsent == [response]
    while loop.spin_once(0.0) < response.deadline + 0.3:
        pass
    assert (loop.unsent, len(requests)) == ([], 1)


def test_every_kind_of_publisher_is_heard_once(rig):
    subscriber = Subscriber(rig.node, String, "words", latched(10), print)
    kinds = {"latched": latched(), "reliable": reliable(1), "best effort": best_effort(1)}
    publishers = {name: rig.node.create_publisher(String, "words", kinds[name]) for name in kinds}
    rig.until(lambda: subscriber.match_publishers() or len(subscriber.subscriptions) == 3)
    rig.until(lambda: publishers["latched"].get_subscription_count() == 3)
    for name, publisher in publishers.items():
        publisher.publish(String(data=name))
    assert sorted(word.data for word, _ in subscriber.take()) == sorted(kinds)
