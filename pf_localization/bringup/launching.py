"""The parts that the launch files share. Each function returns a list of launch actions.

A simulation's launch description reads:

    [*isolation(domain_id=87), <the robot>, *localizer(map_file, sandboxed=True), *rviz()]
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch import Action, LaunchContext
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from pf_localization.bringup.isolation import isolate, spare_domain
from pf_localization.parameter_file import read_parameter_file

Values = Mapping[str, Any]
Remappings = list[tuple[str, Any]]

PACKAGE = "pf_localization"
LEAVE_SAVED_POSE_ALONE = {"save_pose_rate": 0.0, "initialize_at_saved_pose": False}


def share_path(*parts: str) -> str:
    """The path of an installed file, such as share_path("config", "default.yaml")."""
    return str(Path(get_package_share_directory(PACKAGE), *parts))


def is_true(context: LaunchContext, argument: str) -> bool:
    """The value of a boolean launch argument."""
    return bool(IfCondition(LaunchConfiguration(argument)).evaluate(context))


def path_argument(context: LaunchContext, argument: str) -> str:
    """The value of a path argument, or "". Shells leave the ~ in name:=~/file as it is."""
    return os.path.expanduser(context.launch_configurations[argument])


def check_first(step: Callable[[LaunchContext], object]) -> Action:
    """Try a step that may fail, and discard its result. Put this before any process.

    When a launch raises, it leaves running the processes that it had just begun to start.
    """

    def check(context: LaunchContext) -> None:
        step(context)

    return OpaqueFunction(function=check)


def localizer_parameters(
    context: LaunchContext, warn: Callable[[str], None] = lambda _: None
) -> dict[str, Any]:
    """The values that the arguments `params_file` and `map` give the localizer."""
    # Read here, not by ROS, which would skip a Nav2 file because its node is named amcl.
    values = read_parameter_file(path_argument(context, "params_file"), warn)
    if map_path := path_argument(context, "map"):
        values["map_file"] = map_path
    return values


def isolation(domain_id: int) -> list[Action]:
    """Keep all that follows on this computer. Declares `isolate` and `domain_id`."""

    def apply(context: LaunchContext) -> list[Action]:
        if not is_true(context, "isolate"):
            return []
        variables = isolate(context.environment, int(context.launch_configurations["domain_id"]))
        exports = " ".join(f"{name}={value}" for name, value in variables.items())
        return [LogInfo(msg=f"Isolated. To join from another terminal: export {exports}")]

    return [
        DeclareLaunchArgument(
            "isolate",
            default_value="true",
            description="Stay on this computer, in a ROS domain apart from any real robot",
        ),
        DeclareLaunchArgument(
            "domain_id",
            default_value=str(spare_domain(domain_id)),
            description="The ROS domain when isolated",
        ),
        OpaqueFunction(function=apply),
    ]


def localizer(
    map_file: str = "",
    *,
    sandboxed: bool = False,
    overrides: Values | Callable[[LaunchContext], Values] | None = None,
    remappings: Remappings | None = None,
) -> list[Action]:
    """The localizer, whose end ends the launch. Declares `map` and `params_file`.

    Args:
        map_file: The default of `map`.
        sandboxed: Neither read nor write the pose that a real robot has saved.
        overrides: Parameters that win over the file, or a function that gives them.
        remappings: For the node's topics.
    """

    def start(context: LaunchContext) -> list[Action]:
        values = localizer_parameters(context, get_logger(PACKAGE).warning)
        values.update(LEAVE_SAVED_POSE_ALONE if sandboxed else {})
        values.update(overrides(context) if callable(overrides) else overrides or {})
        node = Node(
            package=PACKAGE,
            executable="pf_localization_node",
            output="screen",
            parameters=[values],
            remappings=remappings,
            on_exit=Shutdown(),
        )
        return [node]

    return [
        DeclareLaunchArgument(
            "map",
            default_value=map_file,
            description="The map's YAML file. Without one, the map topic serves",
        ),
        DeclareLaunchArgument(
            "params_file",
            default_value=share_path("config", "default.yaml"),
            description="The localizer's parameters. A Nav2 file with an amcl section serves too",
        ),
        OpaqueFunction(function=start),
    ]


def rviz(use_sim_time: Any = False, remappings: Remappings | None = None) -> list[Action]:
    """RViz on request. Declares `rviz` and `rviz_config`."""

    def start(context: LaunchContext) -> list[Action]:
        try:
            get_package_share_directory("rviz2")
        except PackageNotFoundError:
            get_logger(PACKAGE).warning("going on without RViz: install ros-$ROS_DISTRO-rviz2")
            return []
        node = Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", LaunchConfiguration("rviz_config")],
            parameters=[{"use_sim_time": use_sim_time}],
            remappings=remappings,
        )
        return [node]

    return [
        DeclareLaunchArgument("rviz", default_value="false", description="Open RViz"),
        DeclareLaunchArgument(
            "rviz_config",
            default_value=share_path("config", "localization.rviz"),
            description="The RViz configuration",
        ),
        OpaqueFunction(function=start, condition=IfCondition(LaunchConfiguration("rviz"))),
    ]
