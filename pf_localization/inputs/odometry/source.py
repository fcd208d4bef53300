"""Odometry from TF or from its topic, and where the lidars sit on the base."""

from collections import deque

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.frames.discovery import (
    Frames,
    find_frames,
    frames_without_odometry,
    is_usual_base,
)
from pf_localization.inputs.frames.tf_buffer import TfBuffer
from pf_localization.inputs.heartbeat import Heartbeat
from pf_localization.inputs.message_fields import Message, frame_name, read_transform, stamp_ns
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.echoes import Echoes
from pf_localization.inputs.odometry.gate import OdometryGate, Sample
from pf_localization.inputs.odometry.track import Event, OdometryTrack
from pf_localization.parameters import Parameters

REMEMBERED_ARRIVALS = 2048  # samples
MANY_STRAYS = 20  # samples; more than a glitch


class Odometry:
    """TF wins over the topic, and either alone is enough.

    With neither, the track stands still and only keeps the time, by one lidar's stamps.
    """

    def __init__(self, parameters: Parameters, notifier: Notifier) -> None:
        self.tree = TfBuffer()
        self.heartbeat = Heartbeat()
        self.frames: Frames | None = None
        self.source: str | None = None  # "tf" or "topic"
        self.absent = False  # whether the scans go on without any
        self.recorded_map_to_odom: Pose | None = None
        self.events: list[Event] = []  # for the owner to take
        self.in_use = False  # whether a scan has been paired with the track
        self.echoes = Echoes()
        self._notifier = notifier
        self._given_up = False  # whether the wait for a first sample is over
        self._timekeeper = ""  # the lidar whose stamps are the clock, without odometry
        self._lidar: str | None = None
        self._on_topic: tuple[str, str] | None = None
        self._new_source = False
        self._link_arrivals: dict[str, float] = {}  # of each link's last sample
        self._unstamped_since: float | None = None
        self._start_track()
        self.set_parameters(parameters)

    def set_parameters(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.global_frame = frame_name(parameters.global_frame_id)
        self._found_from: object = None

    @property
    def odom_frame(self) -> str:
        return self.frames.odom if self.frames else frame_name(self._parameters.odom_frame_id)

    @property
    def base_frame(self) -> str:
        return self.frames.base if self.frames else frame_name(self._parameters.base_frame_id)

    def on_transform(self, message: Message, arrival: float, static: bool) -> None:
        """Take one TransformStamped."""
        parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        transform = read_transform(message.transform.translation, message.transform.rotation)
        frames = self.frames
        if parent == self.global_frame:  # ours, or another localizer's
            if frames and child == frames.odom:
                self.recorded_map_to_odom = se3.to_plane(transform)
            return
        stamp = stamp_ns(message.header)
        time = stamp / 1e9
        if frames is None or child != frames.moving_link:
            if parent == self.odom_frame and self.echoes.is_echo(stamp, transform):
                return
            self.tree.add(parent, child, time, transform, static)
        elif (static or parent != self.tree.parent(child)) and not self.heartbeat.silence(arrival):
            text = f"{child!r} has two parents on TF: keeping its odometry, ignoring {parent!r}"
            self._notifier.tell("warning", "two_parents", text)
            return
        else:
            self.tree.add(parent, child, time, transform, static)
            direct = parent == frames.odom and child == frames.base
            pose = transform if direct else self.tree.lookup(frames.odom, frames.base, time)
            self._add(time, pose, arrival)
        self._link_arrivals[child] = arrival

    def on_odometry(self, message: Message, arrival: float) -> None:
        """Take a nav_msgs/Odometry."""
        if self.source == "tf":
            return
        transform = read_transform(message.pose.pose.position, message.pose.pose.orientation)
        if self.echoes.is_echo(stamp_ns(message.header), transform):
            return
        child = frame_name(message.child_frame_id) or "base_link"
        self._on_topic = (frame_name(message.header.frame_id) or "odom", child)
        self.find_frames()
        if self.frames and not self.frames.moving_link:
            time, base = stamp_ns(message.header) / 1e9, self.frames.base
            if child != base and (to_base := self.tree.lookup(child, base, time)):
                transform = se3.compose(transform, to_base)
            self._add(time, transform, arrival)

    def give_up(self) -> None:
        """Stop waiting for odometry that has never come. It is still taken up if it does."""
        self._given_up = True
        self.find_frames()

    def keep_time(self, lidar: str, time: float, arrival: float) -> None:
        """Take the time at which a sweep ended, while there is no odometry to tell the time."""
        if not self._timekeeper or self.heartbeat.silence(arrival):
            self._timekeeper = lidar
        if lidar == self._timekeeper:
            self._add(time, se3.IDENTITY, arrival)

    def find_frames(self, lidar: str | None = None) -> None:
        """Choose the frames again, if anything that they depend on has changed."""
        if self._lidar is None:
            self._lidar = lidar
        evidence = (self.tree.version, self._lidar, self._on_topic, self._given_up)
        if evidence == self._found_from:
            return
        same_parameters, self._found_from = self._found_from is not None, evidence
        frames = find_frames(self.tree, self._parameters, self._lidar or "", self._on_topic)
        if frames is None and self._given_up and self._on_topic is None:
            frames = frames_without_odometry(self.tree, self._parameters, self._lidar or "")
        if frames == self.frames or (same_parameters and self._is_settled()):
            return
        was_absent, self.frames = self.absent, frames
        self.absent = frames is not None and not frames.has_odometry
        self.source = None
        if frames and frames.has_odometry:
            self.source = "tf" if frames.moving_link else "topic"
        self._given_up &= self.source is None
        self._notifier.set_fault("warning", "no_odometry", self._absence() * self.absent)
        if was_absent and self.absent:
            return
        if was_absent:
            self.in_use, self.heartbeat = False, Heartbeat()
            self.events.append(Event.BEGAN)
        self._new_source = self.in_use
        if not self.in_use:
            self._start_track()
            if frames and (link := frames.moving_link):
                for time in self.tree.moving_stamps(link):
                    pose = self.tree.lookup(frames.odom, frames.base, time)
                    self._add(time, pose, self._link_arrivals[link])

    def mounting(self, lidar: str, time: float) -> se3.Transform | None:
        """Where a lidar is on the base, if TF says."""
        if self.frames is None:
            return None
        if mounting := self.tree.lookup(self.frames.base, lidar, time):
            return mounting
        # Odometry moves base_footprint, say, the lidar is on base_link, and nothing joins the two.
        bases = [frame for frame in self.tree.ancestry(lidar) if is_usual_base(frame)]
        return self.tree.lookup(bases[-1], lidar, time) if bases else None

    def clock_at(self, arrival: float) -> tuple[float, float, float]:
        """What the odometry's clock read at an arrival: at least, most likely, and at most.

        The two clocks need not run at the same pace: simulators and players slow down and pause.
        """
        later = None
        for sample in reversed(self._recent):
            since = arrival - sample.arrival
            if since >= 0 and later:
                share = since / (later.arrival - sample.arrival)
                return sample.time, sample.time + share * (later.time - sample.time), later.time
            if since >= 0:
                return sample.time, sample.time + since, sample.time + since
            later = sample
        first = self._recent[0]
        earlier = first.time - (first.arrival - arrival)
        return earlier, earlier, first.time

    @property
    def last_arrival(self) -> float:
        """Of the track's newest sample."""
        return self._recent[-1].arrival

    def settle(self) -> None:
        """Take the samples that are still in doubt, as no more are coming."""
        self._extend(self._gate.release())

    def _absence(self) -> str:
        p = self._parameters
        advice = (
            f"sending the lidar's own as {self.odom_frame} to {self.base_frame}"
            if p.publish_odometry
            else "the pose is published, but no TF. Check the base's driver or, if the robot has"
            " no encoders, set publish_odometry"
        )
        return f"no odometry on TF or on {p.odom_topic!r}, so going by the scans alone: {advice}"

    def _is_settled(self) -> bool:
        """Whether odometry on TF is in use and still carries the base and, somehow, the lidar."""
        frames, ancestry = self.frames, self.tree.ancestry
        if not (self.in_use and frames and frames.moving_link and self._lidar):
            return False
        moved = frames.moving_link in ancestry(frames.base) and self.tree.moving_stamps(
            frames.moving_link
        )
        return bool(moved) and all(frames.odom in ancestry(f) for f in (frames.base, self._lidar))

    def _start_track(self) -> None:
        self.track = OdometryTrack()
        self._gate = OdometryGate(self.track)
        self._recent: deque[Sample] = deque(maxlen=REMEMBERED_ARRIVALS)

    def _add(self, time: float, transform: se3.Transform | None, arrival: float) -> None:
        if transform is None:
            return
        self.heartbeat.beat(arrival)
        if time:
            self._unstamped_since = None
        elif self._unstamped_since is None:
            self._unstamped_since = arrival
        else:  # a driver that sets no stamps
            time = arrival - self._unstamped_since
        sample = Sample(time, se3.to_plane(transform), arrival)
        self._extend([sample] if self._new_source else self._gate.admit(sample))
        if self._gate.strays >= MANY_STRAYS:
            self._gate.strays = 0
            text = "the odometry flickers: check that only one node publishes it"
            self._notifier.tell("warning", "odometry_flicker", text)

    def _extend(self, samples: list[Sample]) -> None:
        for sample in samples:
            event = self.track.add(sample.time, sample.pose, self._new_source)
            self._new_source = False
            if event is Event.RESET:
                text = "the odometry jumped; the pose is kept, and map to odom absorbs the step"
                self._notifier.tell("warning", "odometry_jump", text)
            elif event:
                text = "the clock jumped back; history dropped"
                self._notifier.tell("warning", "clock_jump", text)
                self.events.append(event)
                self._recent.clear()
            if sample.time == self.track.times[-1]:
                self._recent.append(sample)
