"""The topics that parameters name, and which names cannot serve."""

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.validate_full_topic_name import validate_full_topic_name
from sensor_msgs.msg import LaserScan, PointCloud2

from pf_localization.errors import LocalizationError
from pf_localization.parameters import Parameters

TYPES = {
    "scan_topic": LaserScan,
    "extra_scan_topics": LaserScan,
    "cloud_topic": PointCloud2,
    "odom_topic": Odometry,
    "map_topic": OccupancyGrid,
    "fix_topic": PoseWithCovarianceStamped,
}
FIXED_TOPICS = (
    "/clock",
    "/diagnostics",
    "/parameter_events",
    "/rosout",
    "/tf",
    "/tf_static",
    "amcl_pose",
    "bond",
    "initialpose",
    "localization_markers",
    "localization_path",
    "localization_state",
    "particle_cloud",
    "particle_points",
    "particle_poses",
)


def input_topics(node: Node, settings: Parameters) -> dict[str, type]:
    """Each topic once, with its type.

    Raises:
        LocalizationError: For a name that ROS refuses, or one that has another use in this node.
            The middleware cannot give one topic two types.
    """
    uses = {node.resolve_topic_name(topic): ("the node itself", object) for topic in FIXED_TOPICS}
    topics: dict[str, type] = {}
    for parameter, message_type in TYPES.items():
        text = str(settings.get(parameter))
        names = map(str.strip, text.split(",")) if message_type is LaserScan else [text]
        for topic in filter(None, names):
            resolved = _resolved(node, topic)
            if resolved not in uses:
                uses[resolved] = (f"{parameter}, for {message_type.__name__}", message_type)
                topics[topic] = message_type
            elif uses[resolved][1] is not message_type:
                raise LocalizationError(
                    f"{parameter} cannot be {topic!r}: {resolved} is used by {uses[resolved][0]}"
                )
    return topics


def _resolved(node: Node, topic: str) -> str:
    try:
        validate_full_topic_name(expand_topic_name(topic, node.get_name(), node.get_namespace()))
    except (InvalidTopicNameException, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise LocalizationError(f"cannot subscribe to {topic!r}. {cause}") from None
    return str(node.resolve_topic_name(topic))
