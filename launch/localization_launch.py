"""Stands in for nav2_bringup's localization_launch.py: map server, localizer and their manager."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.descriptions import ParameterFile

from pf_localization.bringup.launching import PACKAGE, is_true, path_argument, rviz, share_path

REMAPPINGS = [("/tf", "tf"), ("/tf_static", "tf_static")]
IGNORED = "Accepted and ignored: a Python node cannot be composed, so each node is a process"
ARGUMENTS = {
    "namespace": ("", "The robot's namespace"),
    "map": ("", "The map's YAML file. Without one, map_server's yaml_filename parameter serves"),
    "use_sim_time": ("false", "Take the time from /clock"),
    "autostart": ("true", "Let the lifecycle manager bring the nodes up"),
    "use_respawn": ("False", "Restart a node that ends"),
    "log_level": ("info", "The nodes' log level"),
    "use_composition": ("False", IGNORED),
    "use_intra_process_comms": ("False", IGNORED),
    "container_name": ("nav2_container", IGNORED),
}


def nodes(context: LaunchContext) -> list[Action]:
    from nav2_common.launch import RewrittenYaml  # here, so that --show-args needs no Nav2

    arguments = context.launch_configurations
    use_sim_time = is_true(context, "use_sim_time")
    # Humble's file sets use_sim_time in each node's own section, where only a rewrite reaches it.
    rewrites = {"use_sim_time": str(use_sim_time)}
    map_override = {"yaml_filename": path} if (path := path_argument(context, "map")) else {}
    namespace = arguments["namespace"].strip("/")
    file = RewrittenYaml(
        source_file=path_argument(context, "params_file"),
        root_key=namespace,
        param_rewrites=rewrites | map_override,
        convert_types=True,
    )

    def node(package: str, executable: str, name: str, values: dict, respawn: bool) -> Node:
        return Node(
            package=package,
            executable=executable,
            name=name,
            # Absolute, so that it is right whether or not the including file has pushed it.
            namespace=f"/{namespace}" if namespace else None,
            output="screen",
            respawn=respawn,
            respawn_delay=2.0,
            parameters=[
                ParameterFile(file, allow_substs=True),
                {"use_sim_time": use_sim_time, **values},
            ],
            arguments=["--ros-args", "--log-level", arguments["log_level"]],
            remappings=REMAPPINGS,
        )

    respawn = is_true(context, "use_respawn")
    managed = {"autostart": is_true(context, "autostart"), "node_names": ["map_server", "amcl"]}
    manager = "lifecycle_manager_localization"  # the name that Nav2's RViz panel expects
    return [
        node("nav2_map_server", "map_server", "map_server", map_override, respawn),
        node(PACKAGE, "amcl", "amcl", {}, respawn),
        node("nav2_lifecycle_manager", "lifecycle_manager", manager, managed, False),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=share_path("config", "nav2.yaml"),
                description="The robot's Nav2 parameter file",
            ),
            OpaqueFunction(function=nodes),
            GroupAction(
                [
                    PushRosNamespace(LaunchConfiguration("namespace")),
                    *rviz(LaunchConfiguration("use_sim_time"), REMAPPINGS),
                ]
            ),
        ]
    )
