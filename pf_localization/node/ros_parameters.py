"""Declares the localizer's parameters to ROS, from their one definition."""

from collections.abc import Iterable

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_full_topic_name import validate_full_topic_name

from pf_localization.errors import LocalizationError
from pf_localization.parameters import SPECS, Parameters, Spec, unknown_name_message


def declare_parameters(node: Node) -> Parameters:
    """Declare every parameter with the value given at start, and warn of names that are none."""
    # rclpy has no public view of what was given, and would pass over a misspelt name in silence.
    given = node._parameter_overrides
    for name in given:
        if not (name in SPECS or node.has_parameter(name) or name.startswith("qos_overrides.")):
            node.get_logger().warning(unknown_name_message(name))
    settings = Parameters().updated(our_values(given.values()))
    check_topics(settings)
    declarations = [(name, settings.get(name), _descriptor(spec)) for name, spec in SPECS.items()]
    node.declare_parameters("", declarations, ignore_override=True)
    return settings


def our_values(parameters: Iterable[Parameter]) -> dict[str, object]:
    """The values of those parameters that are the localizer's. A list of topics becomes text."""
    return {
        each.name: ",".join(each.value) if each.type_ is Parameter.Type.STRING_ARRAY else each.value
        for each in parameters
        if each.name in SPECS
    }


def scan_topics(settings: Parameters) -> list[str]:
    """The LaserScan topics, each once."""
    names = (name.strip() for name in (settings.scan_topic, *settings.extra_scan_topics.split(",")))
    return list(dict.fromkeys(filter(None, names)))


def input_topics(settings: Parameters) -> list[str]:
    """Every topic that a parameter names."""
    return [*scan_topics(settings), settings.cloud_topic, settings.odom_topic, settings.map_topic]


def check_topics(settings: Parameters) -> None:
    """Refuse a topic name that ROS cannot subscribe to."""
    for topic in filter(None, input_topics(settings)):
        try:
            validate_full_topic_name(expand_topic_name(topic, "node", "/"))
        except (InvalidTopicNameException, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise LocalizationError(f"cannot subscribe to {topic!r}. {cause}") from None


def _descriptor(spec: Spec) -> ParameterDescriptor:
    limits = {"at least": spec.minimum, "at most": spec.maximum}
    constraints = [f"{words} {limit}" for words, limit in limits.items() if limit is not None]
    return ParameterDescriptor(
        description=spec.help,
        additional_constraints=", ".join(spec.choices or constraints),
        # `Parameters` checks the type, and unlike ROS it takes 1 for 1.0.
        dynamic_typing=True,
    )
