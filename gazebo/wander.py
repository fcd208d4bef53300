"""Drives the robot on `cmd_vel`: straight on, and turning left wherever the way is blocked."""

import math

from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan

from pf_localization.node.ros.process import ros_process

SPEED = 0.4  # m/s
TURN_RATE = 0.5  # rad/s
HALF_WIDTH = 0.4  # m, of the lane that must be free
BLOCKED_WITHIN, CLEAR_BEYOND = 1.1, 2.5  # m; the gap keeps it from dithering


def free_ahead(scan: LaserScan) -> float:
    """Metres to the nearest return in the lane ahead."""
    nearest = math.inf
    for index, distance in enumerate(scan.ranges):
        angle = scan.angle_min + index * scan.angle_increment
        if distance > 0 and math.cos(angle) > 0 and abs(distance * math.sin(angle)) < HALF_WIDTH:
            nearest = min(nearest, distance * math.cos(angle))
    return nearest


def wander(node: Node) -> None:
    """Make `node` answer each scan with a velocity."""
    publisher = node.create_publisher(Twist, "cmd_vel", 1)
    command = Twist()

    def steer(scan: LaserScan) -> None:
        turning = free_ahead(scan) < (CLEAR_BEYOND if command.angular.z else BLOCKED_WITHIN)
        command.linear.x, command.angular.z = (0.0, TURN_RATE) if turning else (SPEED, 0.0)
        publisher.publish(command)

    node.create_subscription(LaserScan, "scan", steer, qos_profile_sensor_data)


if __name__ == "__main__":
    with ros_process() as spin:
        wanderer = Node("wander")
        wander(wanderer)
        wanderer.create_timer(0.2, lambda: None)  # so that a signal is noticed without scans
        spin(wanderer)
