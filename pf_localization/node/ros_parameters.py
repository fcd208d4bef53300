"""Declares the localizer's parameters to ROS, from their one definition."""

from collections.abc import Iterable

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from pf_localization.node.topics import input_topics
from pf_localization.parameters import SPECS, Parameters, Spec, unknown_name_message
from pf_localization.paths import user_path


def declare_parameters(node: Node) -> Parameters:
    """Declare every parameter with the value given at start, and warn of names that are none."""
    # rclpy has no public view of what was given, and would pass over a misspelt name in silence.
    given = node._parameter_overrides
    for name in given:
        if not (name in SPECS or node.has_parameter(name) or name.startswith("qos_overrides.")):
            node.get_logger().warning(unknown_name_message(name))
    settings = Parameters().updated(our_values(given.values()))
    check(node, settings)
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


def check(node: Node, settings: Parameters) -> None:
    """Refuse the values that are wrong only for a node: its topics' names, and its paths."""
    input_topics(node, settings)
    user_path(settings.map_file)
    user_path(settings.saved_pose_filepath)


def _descriptor(spec: Spec) -> ParameterDescriptor:
    limits = {"at least": spec.minimum, "at most": spec.maximum}
    constraints = [f"{words} {limit}" for words, limit in limits.items() if limit is not None]
    return ParameterDescriptor(
        description=spec.help,
        additional_constraints=", ".join(spec.choices or constraints),
        # `Parameters` checks the type, and unlike ROS it takes 1 for 1.0.
        dynamic_typing=True,
    )
