"""Choosing which of a bag's topics to localize with."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import takewhile

from pf_localization.errors import LocalizationError
from pf_localization.inputs.message_fields import frame_name
from pf_localization.parameters import SPECS, Parameters
from pf_localization.replay.bag import CLOUD, MAP, ODOMETRY, POSE, SCAN, TF, Bag

_TF_SAMPLE_NS = 5 * 10**9  # enough to see every frame once


@dataclass(frozen=True)
class Topics:
    """The topics in use, by their role."""

    scans: list[str]
    clouds: list[str]
    odometry: str | None
    tf: str | None
    tf_static: str | None
    map: str | None
    initial_pose: str | None
    pose_fix: str | None


def choose_topics(bag: Bag, given: Mapping[str, object], needs_map: bool) -> Topics:
    """Take the topics that the `given` parameters name, and find the others.

    Raises:
        LocalizationError: If a topic is missing or the choice is ambiguous, with the candidates.
    """
    clouds = _named(bag, CLOUD, "cloud_topic", given)
    scans = _named(bag, SCAN, "scan_topic", given)
    if not scans and not clouds:
        scans = _find_scans(bag)
        clouds = [] if scans else [_only(bag, bag.topics(CLOUD), "cloud_topic")]
    scans = list(dict.fromkeys(scans + _named(bag, SCAN, "extra_scan_topics", given)))
    lidar = (scans + clouds)[0]

    def nearest(type_name: str, usual_name: str) -> str | None:
        """The topic of the usual name that belongs to the lidar's robot."""
        usual = [topic for topic in bag.topics(type_name) if _last_name(topic) == usual_name]
        closest = _closest(usual, lidar)
        return closest[0] if len(closest) == 1 else None

    tf = nearest(TF, "tf")
    candidates = _named(bag, ODOMETRY, "odom_topic", given) or _find_odometry(bag, lidar)
    odometry = candidates[0] if len(candidates) == 1 else None  # TF may make a choice needless
    if not tf and len(candidates) > 1:
        _only(bag, candidates, "odom_topic")

    map_topic = None
    if needs_map:
        maps = [name for name in bag.topics(MAP) if "costmap" not in name and "mask" not in name]
        named = _named(bag, MAP, "map_topic", given)
        if not named and not maps:
            raise LocalizationError(f"{bag.path} has no map; give --map. {_listing(bag, MAP)}")
        map_topic = named[0] if named else nearest(MAP, "map") or _only(bag, maps, "map_topic")
    fixes = _named(bag, POSE, "fix_topic", given)
    usual_fix = None if given.get("fix_topic") == "" else nearest(POSE, "pose_fix")
    poses = nearest(POSE, "initialpose"), fixes[0] if fixes else usual_fix
    return Topics(scans, clouds, odometry, tf, nearest(TF, "tf_static"), map_topic, *poses)


def require_own_map_frame(bag: Bag, topics: Topics, parameters: Parameters) -> None:
    """Transforms from the map's frame count as a localizer's, so odometry there would go unread."""
    frame = frame_name(parameters.global_frame_id)
    if parameters.odom_frame_id:
        is_shared = frame == frame_name(parameters.odom_frame_id)
    else:
        is_shared = "odom" in frame.lower() and (
            frame in _tf_parents(bag).values()
            or (topics.odometry is not None and frame == _first_frame(bag, topics.odometry))
        )
    if is_shared:
        raise LocalizationError(
            f"global_frame_id is {frame!r}, which is the odometry's frame. The two frames must"
            " differ: set global_frame_id to the map's, usually 'map'"
        )


def require_odometry_choice(bag: Bag, topics: Topics) -> None:
    """Once TF has given no odometry: going without is no answer to a choice between topics."""
    if not topics.odometry and bag.topics(ODOMETRY):
        _only(bag, _find_odometry(bag, (topics.scans + topics.clouds)[0]), "odom_topic")


def _named(bag: Bag, type_name: str, parameter: str, given: Mapping[str, object]) -> list[str]:
    """The topics that a parameter names. A relative name may lie in any namespace."""
    chosen = []
    for name in filter(None, map(str.strip, str(given.get(parameter, "")).split(","))):
        topics, absolute = bag.topics(type_name), "/" + name.lstrip("/")
        if absolute in topics:
            matches = [absolute]
        else:
            matches = [topic for topic in topics if topic.endswith(f"/{name}")]
        if len(matches) != 1 and name == SPECS[parameter].default:
            continue  # stock files spell out the default, which is then no more than a hint
        if not matches:
            raise LocalizationError(
                f"{bag.path} has no topic {name} ({parameter}). {_listing(bag, type_name)}"
            )
        chosen.append(_only(bag, matches, parameter))
    return chosen


def _find_scans(bag: Bag) -> list[str]:
    """One topic for each of the robot's lidars."""
    topics = bag.topics(SCAN)
    if not topics and not bag.topics(CLOUD):
        raise LocalizationError(f"{bag.path} has no lidar topic. {_listing(bag, SCAN)}")
    if len(topics) < 2:
        return topics
    frames = {topic: _first_frame(bag, topic) for topic in topics}
    parents = _tf_parents(bag)
    if len({_robot(bag, topic, frames[topic], parents) for topic in topics}) > 1:
        return [_only(bag, topics, "scan_topic")]
    chosen = []
    for frame in dict.fromkeys(frames.values()):  # one frame is one lidar: raw and filtered, say
        versions = [topic for topic in topics if frames[topic] == frame]
        usual = [topic for topic in versions if _last_name(topic) == "scan"]
        chosen.append(_only(bag, usual or versions, "scan_topic"))
    return chosen


def _robot(bag: Bag, topic: str, frame: str, parents: dict[str, str]) -> tuple[object, ...]:
    """What tells one robot's lidar from another's: its odometry, on topics and on TF."""
    chain = [frame]
    while chain[-1] in parents and parents[chain[-1]] not in chain:
        chain.append(parents[chain[-1]])
    odometry_frames = [name for name in parents.values() if "odom" in name]
    own_frame = next((name for name in chain if name in odometry_frames), None)
    return (
        own_frame if len(set(odometry_frames)) > 1 else None,
        *_closest(bag.topics(ODOMETRY), topic),
        *_closest(bag.topics(TF), topic),
    )


def _tf_parents(bag: Bag) -> dict[str, str]:
    return {
        transform.child_frame_id.lstrip("/"): transform.header.frame_id.lstrip("/")
        for _, _, message in bag.messages(bag.topics(TF), stop_ns=bag.first_ns + _TF_SAMPLE_NS)
        for transform in message.transforms
    }


def _find_odometry(bag: Bag, lidar: str) -> list[str]:
    topics = bag.topics(ODOMETRY)
    if len(topics) > 1:  # ground truth and other localizers use this type too
        topics = [
            name for name in topics if _first_frame(bag, name) not in ("map", "world")
        ] or topics
    shared = max((_shared_depth(topic, lidar) for topic in topics), default=0)
    topics = [topic for topic in topics if _shared_depth(topic, lidar) == shared]
    usual = [topic for topic in topics if _last_name(topic) == "odom" and _is_above(topic, lidar)]
    return usual or topics


def _closest(topics: Collection[str], lidar: str) -> list[str]:
    """Those that share most of the lidar's namespace, and add least to it."""

    def closeness(topic: str) -> tuple[int, int]:
        return _shared_depth(topic, lidar), -topic.count("/")

    best = max(map(closeness, topics), default=None)
    return [topic for topic in topics if closeness(topic) == best]


def _shared_depth(topic: str, other: str) -> int:
    pairs = zip(topic.split("/")[:-1], other.split("/")[:-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _is_above(topic: str, other: str) -> bool:
    return _shared_depth(topic, other) == topic.count("/")


def _last_name(topic: str) -> str:
    return topic.rpartition("/")[2]


def _first_frame(bag: Bag, topic: str) -> str:
    frames = (message.header.frame_id.lstrip("/") for _, _, message in bag.messages([topic]))
    return next(frames, "")


def _only(bag: Bag, candidates: list[str], parameter: str) -> str:
    if len(candidates) > 1:
        raise LocalizationError(
            f"{bag.path} has {' and '.join(candidates)}; choose one with -p {parameter}:=NAME"
        )
    return candidates[0]


def _listing(bag: Bag, type_name: str) -> str:
    if topics := bag.topics(type_name):
        return f"Its {_last_name(type_name)} topics: {', '.join(topics)}"
    everything = sorted({channel.topic for channel in bag.counts})
    return f"It has no {_last_name(type_name)} messages; its topics: {', '.join(everything)}"
