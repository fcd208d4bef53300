"""Handing a bag's messages to the pipeline, as the node's subscriptions would."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tqdm import tqdm

from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.replay.bag import Bag
from pf_localization.replay.topics import Topics

# A recorder takes a moment to find the latched topics, which the robot had all along.
_DISCOVERY_NS = 2 * 10**9

Handler = Callable[[Any, float], None]


def feed(
    bag: Bag, topics: Topics, pipeline: Pipeline, span: tuple[int, int], progress: bool = False
) -> Iterator[Result]:
    """One result for each scan that was recorded within `span` (ns)."""
    start_ns, stop_ns = span
    handlers = _handlers(topics, pipeline)
    latched = {topics.tf_static, topics.map}
    latched_until = max(start_ns, bag.first_ns + _DISCOVERY_NS)
    for topic, kept in ((topics.tf_static, None), (topics.map, 1)):
        if topic:
            for _, channel, data in deque(bag.records([topic], stop_ns=latched_until), kept):
                if (message := bag.decode(channel, data)) is not None:
                    handlers[topic](message, start_ns / 1e9)

    with tqdm(
        total=(stop_ns - start_ns) // 10**9,
        bar_format="{percentage:3.0f}% |{bar}| {n}/{total} s of the bag, {remaining} left",
        disable=None if progress else True,  # None: only on a terminal
        leave=False,
    ) as bar:
        next_second_ns = start_ns
        for time_ns, channel, data in bag.records(handlers, start_ns, stop_ns):
            topic = channel.topic
            if topic == topics.odometry and pipeline.odometry_source == "tf":
                continue
            if time_ns < latched_until and topic in latched:
                continue
            if (message := bag.decode(channel, data)) is None:
                continue
            arrival = time_ns / 1e9
            handlers[topic](message, arrival)
            yield from pipeline.process(arrival)
            if time_ns >= next_second_ns:
                next_second_ns = time_ns + 10**9
                bar.update((time_ns - start_ns) // 10**9 - bar.n)
    yield from pipeline.flush()


def _handlers(topics: Topics, pipeline: Pipeline) -> dict[str, Handler]:
    roles: list[tuple[str | None, Handler]] = [
        (topics.odometry, pipeline.on_odometry),
        (topics.tf, pipeline.on_tf),
        (topics.tf_static, partial(pipeline.on_tf, static=True)),
        (topics.map, pipeline.on_map),
        (topics.initial_pose, pipeline.on_initial_pose),
        *((topic, partial(pipeline.on_scan, topic=topic)) for topic in topics.scans),
        *((topic, partial(pipeline.on_cloud, topic=topic)) for topic in topics.clouds),
    ]
    return {topic: handler for topic, handler in roles if topic}
