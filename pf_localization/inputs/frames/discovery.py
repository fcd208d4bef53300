"""Which frames are the odometry's and the robot's, found from the data."""

from dataclasses import dataclass

from pf_localization.inputs.frames.tf_buffer import TfBuffer
from pf_localization.inputs.message_fields import frame_name
from pf_localization.parameters import Parameters

USUAL_BASES = ("base_footprint", "base_link")


@dataclass(frozen=True)
class Frames:
    odom: str
    base: str
    moving_link: str | None  # the child of the link that carries odometry on TF, if any does
    has_odometry: bool = True


def is_usual_base(frame: str) -> bool:
    return frame.rpartition("/")[2] in USUAL_BASES


def find_frames(
    tree: TfBuffer, parameters: Parameters, lidar: str, on_topic: tuple[str, str] | None
) -> Frames | None:
    """The frames to use, or None while no odometry connects them.

    Args:
        lidar: The frame of a scan.
        on_topic: The parent and child frame of the odometry topic, if it has been heard.
    """
    odom, base = frame_name(parameters.odom_frame_id), frame_name(parameters.base_frame_id)
    known = tree.frames()
    topic_odom, topic_base = on_topic or ("", "")
    # Nav2's stock files name these frames whatever the robot has, so they are only a preference.
    if odom == "odom" and odom not in known:
        odom = ""
    if base in USUAL_BASES and base not in known:
        base = ""

    usual = [frame for frame in known if is_usual_base(frame)]
    # Robots may share a TF topic. Ours is the one that carries the lidar.
    if own := {f.rpartition("/")[0] for f in tree.ancestry(lidar) if is_usual_base(f)}:
        usual = [frame for frame in usual if frame.rpartition("/")[0] in own]
    is_required = bool(base) and base not in USUAL_BASES
    for start in [base] if is_required else filter(None, [base, lidar, topic_base, *usual]):
        chain = tree.ancestry(start)
        if top := _odometry_frame(chain, odom, on_topic):
            below = chain[: chain.index(top)]
            if moving := [frame for frame in below if tree.moving_stamps(frame)]:
                # Links under the base may move too, such as a mounting that is sent on /tf.
                named = [frame for frame in below if frame in usual]
                return Frames(top, base if start == base else (named or moving)[-1], moving[-1])
    if on_topic is None:
        return None
    if base in known and tree.lookup(topic_base, base, 0.0) is None:
        return None if is_required else Frames(odom or topic_odom, topic_base, None)
    return Frames(odom or topic_odom, base or topic_base, None)


def frames_without_odometry(tree: TfBuffer, parameters: Parameters, lidar: str) -> Frames | None:
    """The frames of a robot that has none. None if TF has some that the parameters rule out."""
    if find_frames(tree, Parameters(), lidar, None):
        return None
    base, chain = frame_name(parameters.base_frame_id), tree.ancestry(lidar)
    if not base or base in USUAL_BASES:
        # The topmost, so that the lidar's own odometry gives no frame a second parent.
        base = ([frame for frame in chain if is_usual_base(frame)] or chain)[-1]
    return Frames(frame_name(parameters.odom_frame_id) or "odom", base, None, has_odometry=False)


def _odometry_frame(chain: list[str], wanted: str, on_topic: tuple[str, str] | None) -> str | None:
    """The odometry's frame among the ancestors in `chain`."""
    above = chain[1:]
    if wanted:
        return wanted if wanted in above else None
    if on_topic and on_topic[0] in above:
        return on_topic[0]
    if named := [frame for frame in above if "odom" in frame.rpartition("/")[2].lower()]:
        return named[-1]
    # Whatever a base moves in, such as `world`, serves as its odometry frame.
    has_base = any(map(is_usual_base, chain[:-1]))
    return chain[-1] if has_base and "base" not in chain[-1] and not on_topic else None
