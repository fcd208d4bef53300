"""The state in words: which input is missing and what to check, or what the localizer is doing."""

from typing import NamedTuple

from pf_localization.inputs.heartbeat import Heartbeat
from pf_localization.inputs.map_keeper import MapKeeper
from pf_localization.inputs.odometry.source import Odometry
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.parameters import Parameters


class Status(NamedTuple):
    state: State
    reason: str


def missing_input(
    parameters: Parameters, maps: MapKeeper, scans: Heartbeat, odometry: Odometry, now: float
) -> str:
    """Everything that is missing or has stopped; empty if nothing is."""
    p, reasons = parameters, []
    if maps.grid is None:
        reasons.append(f"no map on {p.map_topic!r}: start a map server, or set map_file")
    elif not maps.ready:
        reasons.append("preparing the map")

    if scans.last is None:
        topic = p.cloud_topic or p.scan_topic
        reasons.append(f"no scans on {topic!r}: check the lidar's driver and scan_topic")
    elif scans.silence(now):
        reasons.append("the scans have stopped: check the lidar and its driver")

    odometry.find_frames()
    if odometry.frames is None or odometry.heartbeat.last is None:
        link = f"{p.odom_frame_id or 'odom'} to {p.base_frame_id or 'base_link'}"
        reasons.append(
            f"no odometry on TF ({link}) or on {p.odom_topic!r}: check the base's driver,"
            " odom_frame_id and base_frame_id"
        )
    elif odometry.heartbeat.silence(now) and not odometry.absent:
        reasons.append("the odometry has stopped: check the base's driver")
    return "; ".join(reasons)


def describe(estimate: Estimate) -> str:
    if estimate.state is State.WAITING:
        return "no scan has been paired with odometry yet"
    if estimate.off_map and estimate.state is State.TRACKING:
        return "off the map: going on by the robot's own scans, with a growing uncertainty"
    if estimate.off_map:
        return "off the map, and less sure than max_uncertainty: drive back, or update the map"
    if estimate.state is State.TRACKING:
        return "the scans fit the map" if len(estimate.points) else "no returns: odometry alone"
    if estimate.state is State.LOST:
        return "the scans contradict the map here; searching. Check the map, or set a pose"
    if len(estimate.candidates) > 1:
        return "several places fit: set a pose in RViz, or drive a little"
    return "no place fits yet: check the map, set a pose in RViz, or drive a little"
