"""Simulated messages that a test spoils, fed to a Pipeline and judged against the truth."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from pf_localization.geometry.se2 import between, compose
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.localizer.estimate import State
from pf_localization.parameters import Parameters
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Drive, Scenario, simulate
from pf_localization.simulator.floor_plans import FloorPlan
from pf_localization.simulator.world import PlanWorld

YEAR = 365 * 86400.0
_simulate = cache(simulate)


@dataclass
class Event:
    topic: str
    arrival: float
    message: Any
    time: float  # s into the drive at which it was measured, whatever becomes of its stamp

    @property
    def headers(self):
        return [part.header for part in getattr(self.message, "transforms", [self.message])]

    def restamp(self, shift=0.0, to=None):
        for header in self.headers:
            old = header.stamp.sec * 10**9 + header.stamp.nanosec
            new = old + round(shift * 1e9) if to is None else round(to * 1e9)
            header.stamp.sec, header.stamp.nanosec = divmod(new, 10**9)


class Run:
    """Edit `events`, then `play`. Odometry comes on the topics in `odometry`."""

    def __init__(self, world="office", odometry=("/tf",), **scenario):
        scenario = Scenario(**{"seed": 1, "duration": 8, **scenario})
        if isinstance(world, FloorPlan):
            self.drive = Drive(PlanWorld(world, 0.0, np.random.default_rng(0)), scenario)
        else:
            self.drive = _simulate(world, scenario)
        self.truth, self.map = self.drive.true_pose, self.drive.map
        self.events, self.reported = [], {}
        for topic, arrival, message in self.drive:
            event = Event(topic, arrival, message, arrival)
            if topic == "/odom":
                self.reported[arrival] = messages.planar(message.pose.pose)
            elif "scan" in topic:
                event.time = (messages.stamp_of(message) - self.drive.stamp_ns(0)) / 1e9
            if topic in odometry or topic not in ("/tf", "/odom"):
                self.events.append(event)

    def on(self, topics, start=-math.inf, end=math.inf):
        return [e for e in self.events if e.topic in topics.split() and start <= e.time < end]

    def add(self, topic, time, message):
        self.events.append(Event(topic, time, message, time))

    def remove(self, topics, start=-math.inf, end=math.inf):
        gone = set(map(id, self.on(topics, start, end)))
        self.events = [event for event in self.events if id(event) not in gone]

    def give_pose(self, time, pose=None):
        pose = pose or self.truth(time)
        self.add("/initialpose", time, messages.initial_pose_message(0, pose))

    def report(self, change, start=-math.inf, end=math.inf):
        """Replace each pose on TF by `change(pose)`."""
        for event in self.on("/tf", start, end):
            pose = change(self.reported[event.time])
            event.message = messages.tf_message(self.drive.stamp_ns(event.time), pose)

    def reset_odometry(self, time, to=(0.0, 0.0, 0.0)):
        self.report(lambda pose: compose(to, between(self.reported[time], pose)), start=time)

    def play(self, start=True, live=False, executor=None, batch=1, update_time=0.0, **parameters):
        """Feed everything in order of arrival. With `start`, the true first pose is given.

        The pipeline gets to work after each `batch` of messages, and reckons
        `update_time` s for a scan, so that what it skips does not depend on this computer.
        """
        self.notices, self.results, self.statuses, self._times = [], [], [], {}
        self.delays = []  # s from each scan's arrival to its result
        settings = Parameters(random_seed=0, **parameters)
        self.pipeline = Pipeline(settings, live=live, executor=executor, notify=self.notices.append)
        if self.map:
            self.pipeline.set_map(self.map)
        if start:
            self.pipeline.set_pose(self.truth(0.0))
        clock = SimpleNamespace(perf_counter=itertools.count(0.0, update_time).__next__)
        with patch("pf_localization.inputs.updater.clock", clock):
            for count, event in enumerate(sorted(self.events, key=lambda e: e.arrival), 1):
                self._feed(event)
                if count % batch == 0:
                    results = self.pipeline.process(event.arrival)
                    self.results += results
                    self.delays += [event.arrival - result.arrival for result in results]
                    self.statuses.append((event.arrival, self.pipeline.status(event.arrival)))
            self.results += self.pipeline.flush()
        assert len(self.results) == sum(
            e.topic.startswith(("/scan", "/cloud")) for e in self.events
        )
        for result in self.results:
            estimate = result.estimate
            values = (estimate.pose, estimate.covariance, estimate.fit, estimate.ess)
            for value in (*values, estimate.points, result.odometry, result.map_to_odom):
                assert value is None or np.isfinite(value).all()
        return self

    def _feed(self, event):
        pipeline, topic, message, arrival = self.pipeline, event.topic, event.message, event.arrival
        if topic.startswith(("/scan", "/cloud")):
            self._times[messages.stamp_of(message), arrival] = event.time
            (pipeline.on_scan if "scan" in topic else pipeline.on_cloud)(message, arrival, topic)
        elif topic.startswith("/tf"):
            pipeline.on_tf(message, arrival, static=topic == "/tf_static")
        elif topic == "/odom":
            pipeline.on_odometry(message, arrival)
        elif topic == "/map":
            pipeline.on_map(message, arrival)
        elif topic == "/initialpose":
            pipeline.on_initial_pose(message, arrival)
        else:
            message(pipeline)

    def time_of(self, result):
        return self._times[result.stamp_ns, result.arrival]

    def during(self, start=-math.inf, end=math.inf):
        results = [result for result in self.results if start <= self.time_of(result) < end]
        assert results
        return results

    def states(self, start=-math.inf, end=math.inf):
        return {result.estimate.state for result in self.during(start, end)}

    def errors(self, start=-math.inf, end=math.inf):
        """(N, 2): m and rad, of each published pose."""
        posed = [result for result in self.during(start, end) if result.estimate.pose]
        steps = [between(self.truth(self.time_of(r)), r.estimate.pose) for r in posed]
        return np.array([(math.hypot(x, y), abs(yaw)) for x, y, yaw in steps])

    def assert_tracks(self, start=-math.inf, end=math.inf, within=(0.03, 0.01), dropped=0):
        """Every scan but `dropped` gives a pose within so many m and rad of the truth."""
        used = [result for result in self.during(start, end) if not result.dropped]
        assert len(self.during(start, end)) - len(used) <= dropped, self.pipeline.dropped
        assert {result.estimate.state for result in used} == {State.TRACKING}
        assert (self.errors(start, end).max(axis=0) < within).all(), self.errors(start, end).max(0)

    def told(self):
        return [notice.kind.partition(":")[0] for notice in self.notices]


def cloud_message(points, header, kind="<f4", rows=1, padding=0, times=None):
    """sensor_msgs/PointCloud2 of (N, 3) points, after another field, with padded rows.

    `times` is the name and the (N,) values of one more field.
    """
    types, size = messages.TYPESTORE.types, np.dtype(kind).itemsize
    table = np.column_stack([np.ones(len(points)), points]).astype(kind).view(np.uint8)
    if times:
        table = np.column_stack([table, times[1][:, None].view(np.uint8)])
    data = np.pad(table.reshape(rows, table.nbytes // rows), ((0, 0), (0, padding)))
    fields = [
        types["sensor_msgs/msg/PointField"](name, size * index, {4: 7, 8: 8}[size], 1)
        for index, name in enumerate(["intensity", "x", "y", "z"])
    ]
    if times:
        datatype = {"uint32": 6, "float32": 7, "float64": 8}[times[1].dtype.name]
        fields.append(types["sensor_msgs/msg/PointField"](times[0], 4 * size, datatype, 1))
    width, big_endian = len(points) // rows, kind[0] == ">"
    return types["sensor_msgs/msg/PointCloud2"](
        header, rows, width, fields, big_endian, table.shape[1], data.shape[1], data.ravel(), False
    )
