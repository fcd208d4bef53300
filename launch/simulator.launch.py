"""Localize the built-in simulator's robot: ros2 launch pf_localization simulator.launch.py"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from pf_localization.bringup.launching import (
    PACKAGE,
    check_first,
    isolation,
    localizer,
    path_argument,
    rviz,
    share_path,
)
from pf_localization.simulator.scenario import WORLD_NAMES


def choose_parameter_file(context: LaunchContext) -> None:
    if context.launch_configurations["filter"] != "full":
        textbook = share_path("config", "textbook.yaml")
        context.launch_configurations.setdefault("params_file", textbook)


def overrides(context: LaunchContext) -> dict[str, object]:
    never_resample = {"resample_threshold": 0.0}
    values = never_resample if context.launch_configurations["filter"] == "sis" else {}
    return {"map_file": "", **values}  # the simulator serves the map


def numbers(context: LaunchContext) -> dict[str, float]:
    kinds = {"seed": int, "people": int, "kidnap_at": float}
    return {name: kind(context.launch_configurations[name]) for name, kind in kinds.items()}


def robot(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    map_file = path_argument(context, "map")
    parameters = {
        "world": "" if map_file else arguments["world"],
        "map_file": map_file,
        **numbers(context),
        "give_initial_pose": arguments["filter"] != "full",  # the textbook filters cannot search
    }
    return [
        Node(
            package=PACKAGE,
            executable="pf_simulator_node",
            output="screen",
            parameters=[parameters],
            on_exit=Shutdown(),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "filter",
                default_value="full",
                choices=["full", "sir", "sis"],
                description="The whole localizer, or the textbook filter with resampling (sir)"
                " or without (sis)",
            ),
            DeclareLaunchArgument(
                "world",
                default_value="office",
                choices=list(WORLD_NAMES),
                description="Where the robot drives, unless a map is given",
            ),
            DeclareLaunchArgument("seed", default_value="0", description="Chooses the drive"),
            DeclareLaunchArgument(
                "people", default_value="0", description="How many mill around the robot"
            ),
            DeclareLaunchArgument(
                "kidnap_at",
                default_value="0",
                description="Carry the robot away after this many seconds. Zero is never",
            ),
            check_first(numbers),
            *isolation(domain_id=86),
            OpaqueFunction(function=choose_parameter_file),
            *localizer(sandboxed=True, overrides=overrides),
            OpaqueFunction(function=robot),
            *rviz(),
        ]
    )
