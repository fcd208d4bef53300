"""Localize a robot: ros2 launch pf_localization robot.launch.py map:=office.yaml"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace

from pf_localization.bringup.launching import localizer, rviz


def generate_launch_description() -> LaunchDescription:
    use_sim_time = LaunchConfiguration("use_sim_time")
    tf_topic = LaunchConfiguration("tf_topic")
    remappings = [("/tf", tf_topic), ("/tf_static", [tf_topic, "_static"])]
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument(
                "tf_topic",
                default_value="/tf",
                description="Give tf where the robot's TF is inside its namespace, as under Nav2",
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Take the time from /clock"
            ),
            GroupAction(
                [
                    PushRosNamespace(LaunchConfiguration("namespace")),
                    *localizer(overrides={"use_sim_time": use_sim_time}, remappings=remappings),
                    *rviz(use_sim_time, remappings),
                ]
            ),
        ]
    )
