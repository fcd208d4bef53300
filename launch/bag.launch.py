"""Localize a bag as it plays: ros2 launch pf_localization bag.launch.py bag:=DIR map:=MAP.yaml"""

from pathlib import Path

import yaml
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch_ros.actions import Node

from pf_localization.bringup.launching import (
    PACKAGE,
    check_first,
    is_true,
    isolation,
    localizer,
    localizer_parameters,
    path_argument,
    rviz,
)
from pf_localization.parameters import Parameters

# Played under /recorded: TF, which comes back through the filter, and a localizer's output.
MOVED_ASIDE = [
    "/tf",
    "/tf_static",
    "/amcl_pose",
    "/particle_cloud",
    "/particle_poses",
    "/particle_points",
    "/localization_state",
    "/localization_path",
    "/localization_markers",
    "/diagnostics",
]


def has_own_clock(bag: Path) -> bool:
    """Whether the bag recorded a simulator's /clock, with which the player's would clash."""
    metadata = bag / "metadata.yaml"
    if not metadata.is_file():
        return False
    topics = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
    return any(
        topic["topic_metadata"]["name"] == "/clock" and topic["message_count"]
        for topic in topics["topics_with_message_count"]
    )


def bag_options(context: LaunchContext) -> list[str]:
    """The player's options that depend on the bag. Raises for arguments that it would refuse."""
    bag = Path(path_argument(context, "bag"))
    if not bag.exists():
        raise FileNotFoundError(f"there is no bag at {bag}")
    if float(context.launch_configurations["delay"]) < 0:
        raise ValueError("delay cannot be negative")
    return [str(bag), *([] if has_own_clock(bag) else ["--clock", "100"])]


def playback(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    settings = Parameters().updated(localizer_parameters(context))
    moved = [*MOVED_ASIDE, *([f"/{settings.map_topic.lstrip('/')}"] if settings.map_file else [])]
    command = ["ros2", "bag", "play", *bag_options(context), "--disable-keyboard-controls"]
    command += ["--rate", arguments["rate"]]
    command += ["--delay", arguments["delay"]] if float(arguments["delay"]) else []  # refuses 0
    command += ["--loop"] if is_true(context, "loop") else []
    command += ["--remap", *(f"{topic}:=/recorded{topic}" for topic in moved)]
    return [
        Node(
            package=PACKAGE,
            executable="pf_bag_tf_filter",
            parameters=[{"global_frame_id": settings.global_frame_id}],
        ),
        ExecuteProcess(cmd=command, output="screen"),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The ROS 2 bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="The playing speed"),
            DeclareLaunchArgument("loop", default_value="false", description="Play it over again"),
            DeclareLaunchArgument(
                "delay", default_value="3.0", description="Seconds for the node to start"
            ),
            check_first(bag_options),
            *isolation(domain_id=85),
            *localizer(sandboxed=True, overrides={"use_sim_time": True}),
            OpaqueFunction(function=playback),
            *rviz(use_sim_time=True),
        ]
    )
