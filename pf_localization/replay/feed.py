"""Handing a bag's messages to the pipeline, as the node's subscriptions would."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from tqdm import tqdm

from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.replay.bag import Bag
from pf_localization.replay.storage.data_file import Record
from pf_localization.replay.topics import Topics

# A recorder takes a moment to find the latched topics, which the robot had all along.
_DISCOVERY_NS = 2 * 10**9
# Decoding many messages in a row takes half the time of decoding each between two updates.
_BATCH_MESSAGES, _BATCH_BYTES = 60, 2**20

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
        for batch in _batches(bag.records(handlers, start_ns, stop_ns)):
            unused = topics.odometry if pipeline.odometry_source == "tf" else None
            messages = [
                (handlers[channel.topic], bag.decode(channel, data), time_ns / 1e9)
                for time_ns, channel, data in batch
                if channel.topic != unused
                and (time_ns >= latched_until or channel.topic not in latched)
            ]
            for handle, message, arrival in messages:
                if message is not None:
                    handle(message, arrival)
                    yield from pipeline.process(arrival)
            bar.update((batch[-1][0] - start_ns) // 10**9 - bar.n)
    yield from pipeline.flush()


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record[2])
        if len(batch) == _BATCH_MESSAGES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _handlers(topics: Topics, pipeline: Pipeline) -> dict[str, Handler]:
    roles: list[tuple[str | None, Handler]] = [
        (topics.odometry, pipeline.on_odometry),
        (topics.tf, pipeline.on_tf),
        (topics.tf_static, partial(pipeline.on_tf, static=True)),
        (topics.map, pipeline.on_map),
        (topics.initial_pose, pipeline.on_initial_pose),
        (topics.pose_fix, pipeline.on_pose_fix),
        *((topic, partial(pipeline.on_scan, topic=topic)) for topic in topics.scans),
        *((topic, partial(pipeline.on_cloud, topic=topic)) for topic in topics.clouds),
    ]
    return {topic: handler for topic, handler in roles if topic}
