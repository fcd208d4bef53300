"""The localizer on a lidar robot in Gazebo, through ros_gz."""

import shlex
import sys
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
)
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from pf_localization.bringup.gazebo import LIDAR_FRAME, isolate_gazebo, lidar_mounting
from pf_localization.bringup.launching import (
    check_first,
    is_true,
    isolation,
    localizer,
    rviz,
    share_path,
)

WORLD = share_path("gazebo", "world.sdf")


def ros_gz_launch_file() -> Path:
    """This file picks the Gazebo that ros_gz was built for, and hands gz_args to a shell."""
    try:
        return Path(get_package_share_directory("ros_gz_sim"), "launch", "gz_sim.launch.py")
    except PackageNotFoundError:
        raise RuntimeError("ros_gz is missing: install ros-$ROS_DISTRO-ros-gz") from None


def start_gazebo(context: LaunchContext) -> list[Action]:
    actions = []
    if is_true(context, "isolate"):
        variables = isolate_gazebo(context.environment)
        exports = " ".join(f"{name}={value}" for name, value in variables.items())
        actions.append(LogInfo(msg=f"For Gazebo's own tools: export {exports}"))
    headless = "-s --headless-rendering" if is_true(context, "headless") else ""
    arguments = {"gz_args": f"-r {headless} {shlex.quote(WORLD)}", "on_exit_shutdown": "true"}
    source = PythonLaunchDescriptionSource(str(ros_gz_launch_file()))
    return [*actions, IncludeLaunchDescription(source, launch_arguments=arguments.items())]


def generate_launch_description() -> LaunchDescription:
    (x, y, yaw), height = lidar_mounting(Path(WORLD))
    mounting = f"--x {x} --y {y} --z {height} --yaw {yaw}"
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "headless", default_value="false", description="Run Gazebo without its window"
            ),
            DeclareLaunchArgument(
                "wander",
                default_value="true",
                description="The robot drives itself. Otherwise it waits for a Twist on cmd_vel",
            ),
            check_first(lambda _: ros_gz_launch_file()),
            *isolation(domain_id=89),
            *localizer(
                share_path("gazebo", "map.yaml"), sandboxed=True, overrides={"use_sim_time": True}
            ),
            OpaqueFunction(function=start_gazebo),
            Node(
                package="ros_gz_bridge",
                executable="parameter_bridge",
                parameters=[{"config_file": share_path("gazebo", "bridge.yaml")}],
            ),
            Node(
                package="tf2_ros",
                executable="static_transform_publisher",
                arguments=f"{mounting} --frame-id base_link --child-frame-id {LIDAR_FRAME}".split(),
            ),
            ExecuteProcess(
                cmd=[sys.executable, share_path("gazebo", "wander.py")],
                name="wander",
                condition=IfCondition(LaunchConfiguration("wander")),
            ),
            *rviz(use_sim_time=True),
        ]
    )
