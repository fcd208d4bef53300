"""Publishes the particles: only to a listener, thinned, and at a limited rate."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pf_localization.geometry.se2 import FloatArray
from pf_localization.inputs.result import Result
from pf_localization.node.ros.conversions import to_header, to_pose
from pf_localization.node.ros.endpoints import Endpoints, best_effort, reliable
from pf_localization.smc.particles import Particles

PERIOD = 0.19  # s between clouds: every other scan at 10 Hz, whatever the jitter
MAX_POSES = 300  # each is several Python objects
MAX_POINTS = 20_000  # these are copied in bulk

Builder = Callable[[Header, FloatArray, FloatArray], Any]  # from states (N, 3) and weights (N,)


class ParticleClouds:
    """The particles in each of three forms whose package is installed."""

    def __init__(self, endpoints: Endpoints) -> None:
        poses = endpoints.publisher(PoseArray, "particle_poses", reliable(1))
        self._forms: list[tuple[Any, Builder, int]] = [(poses, _pose_array, MAX_POSES)]
        self._next = -math.inf
        self._particles: Particles | None = None
        self._stamp_ns = 0  # of the scan that last updated them
        with suppress(ImportError):
            from nav2_msgs.msg import ParticleCloud

            cloud = endpoints.publisher(ParticleCloud, "particle_cloud", best_effort(5))
            self._forms.append((cloud, _particle_cloud, MAX_POSES))
        with suppress(ImportError):
            import sensor_msgs_py  # noqa: F401

            points = endpoints.publisher(PointCloud2, "particle_points", reliable(1))
            self._forms.append((points, _point_cloud, MAX_POINTS))

    def publish(self, result: Result, frame: str, now: float) -> None:
        particles = result.estimate.particles
        if particles is not self._particles:  # between its updates, a cloud stays behind the robot
            self._particles, self._stamp_ns = particles, result.stamp_ns
        if now < self._next or particles is None:
            return
        self._next = now + PERIOD
        for publisher, build, limit in self._forms:
            if publisher.get_subscription_count():
                stride = math.ceil(len(particles.states) / limit)
                states, weights = particles.states[::stride], particles.weights[::stride]
                weights = weights / (weights.sum() or 1.0)
                publisher.publish(build(to_header(frame, self._stamp_ns), states, weights))


def _pose_array(header: Header, states: FloatArray, _: FloatArray) -> PoseArray:
    return PoseArray(header=header, poses=[to_pose(state) for state in states.tolist()])


def _particle_cloud(header: Header, states: FloatArray, weights: FloatArray) -> Any:
    from nav2_msgs.msg import Particle, ParticleCloud

    pairs = zip(states.tolist(), weights.tolist(), strict=True)
    particles = [Particle(pose=to_pose(state), weight=weight) for state, weight in pairs]
    return ParticleCloud(header=header, particles=particles)


def _point_cloud(header: Header, states: FloatArray, weights: FloatArray) -> PointCloud2:
    from sensor_msgs_py.point_cloud2 import create_cloud

    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(("x", "y", "z", "yaw", "weight"))
    ]
    columns = np.column_stack([states[:, :2], np.zeros(len(states)), states[:, 2], weights])
    return create_cloud(header, fields, columns.astype(np.float32))
