"""Odometry from TF or from its topic, and where the lidars sit on the base."""

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.frames import Frames, find_frames
from pf_localization.inputs.heartbeat import Heartbeat
from pf_localization.inputs.messages import Message, frame_name, read_transform, stamp_ns
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry_track import Event, OdometryTrack
from pf_localization.inputs.tf_buffer import TfBuffer
from pf_localization.parameters import Parameters


class Odometry:
    """TF wins over the topic, and either alone is enough."""

    def __init__(self, parameters: Parameters, notifier: Notifier) -> None:
        self.tree = TfBuffer()
        self.track = OdometryTrack()
        self.heartbeat = Heartbeat()
        self.frames: Frames | None = None
        self.recorded_map_to_odom: Pose | None = None
        self.events: list[Event] = []  # for the owner to take
        self.in_use = False  # whether a scan has been paired with the track
        self._notifier = notifier
        self._lidar: str | None = None
        self._on_topic: tuple[str, str] | None = None
        self._new_source = False
        self._arrivals: dict[str, float] = {}  # of each moving link's last sample
        self.set_parameters(parameters)

    def set_parameters(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.global_frame = frame_name(parameters.global_frame_id)
        self._found_from: object = None

    @property
    def source(self) -> str | None:
        return self.frames and ("tf" if self.frames.moving_link else "topic")

    def on_transform(self, message: Message, arrival: float, static: bool) -> None:
        """Take one TransformStamped."""
        parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        transform = read_transform(message.transform.translation, message.transform.rotation)
        if parent == self.global_frame:  # ours, or another localizer's
            if self.frames and child == self.frames.odom:
                self.recorded_map_to_odom = se3.to_plane(transform)
            return
        time = stamp_ns(message.header) / 1e9
        self.tree.add(parent, child, time, transform, static)
        self._arrivals[child] = arrival
        if self.frames and child == self.frames.moving_link:
            self._add(time, self.tree.lookup(self.frames.odom, self.frames.base, time), arrival)

    def on_odometry(self, message: Message, arrival: float) -> None:
        """Take a nav_msgs/Odometry."""
        if self.source == "tf":
            return
        transform = read_transform(message.pose.pose.position, message.pose.pose.orientation)
        child = frame_name(message.child_frame_id) or "base_link"
        self._on_topic = (frame_name(message.header.frame_id) or "odom", child)
        self.find_frames()
        if self.frames and not self.frames.moving_link:
            time = stamp_ns(message.header) / 1e9
            if child != self.frames.base and (
                to := self.tree.lookup(child, self.frames.base, time)
            ):
                transform = se3.compose(transform, to)
            self._add(time, transform, arrival)

    def find_frames(self, lidar: str | None = None) -> None:
        """Choose the frames again, if anything that they depend on has changed."""
        if self._lidar is None:
            self._lidar = lidar
        evidence = (self.tree.version, self._lidar, self._on_topic)
        if evidence == self._found_from:
            return
        self._found_from = evidence
        frames = find_frames(self.tree, self._parameters, self._lidar or "", self._on_topic)
        if frames == self.frames:
            return
        self.frames, self._new_source = frames, self.in_use
        if not self.in_use:
            self.track = OdometryTrack()
            if frames and (link := frames.moving_link):
                for time in self.tree.moving_stamps(link):
                    pose = self.tree.lookup(frames.odom, frames.base, time)
                    self._add(time, pose, self._arrivals[link])

    def mounting(self, lidar: str, time: float) -> se3.Transform | None:
        """Where a lidar is on the base, if TF says."""
        return self.frames and self.tree.lookup(self.frames.base, lidar, time)

    def _add(self, time: float, transform: se3.Transform | None, arrival: float) -> None:
        if transform is None:
            return
        event = self.track.add(time, se3.to_plane(transform), self._new_source)
        self._new_source = False
        self.heartbeat.beat(arrival)
        if event is Event.RESET:
            text = "the odometry jumped; the pose is kept, and map to odom absorbs the step"
            self._notifier.tell("warning", "odometry_jump", text)
        elif event:
            self._notifier.tell("warning", "clock_jump", "the clock jumped back; history dropped")
            self.events.append(event)
