"""The start and the end of a process that runs one node."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pf_localization.errors import LocalizationError

GRACE = 1.5  # s from a signal until the process ends, even if it is busy compiling or searching


@contextmanager
def ros_process() -> Iterator[Callable[[], bool]]:
    """Initialize ROS, and yield a function that is true until SIGINT or SIGTERM.

    rclpy's own handlers end the context under a running callback, and leave the node no chance
    to save its pose.
    """
    deadline = threading.Timer(GRACE, os._exit, [0])
    deadline.daemon = True
    signals: list[int] = []

    def on_signal(number: int, _: object) -> None:
        signals.append(number)
        if len(signals) == 1:  # Ctrl-C under `ros2 launch` can arrive twice
            deadline.start()

    signal.signal(signal.SIGINT, on_signal)
    signal.signal(signal.SIGTERM, on_signal)

    import rclpy  # after the handlers, because a signal may come while it loads
    from rclpy.exceptions import ParameterException
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # such as a parameter file that is missing or malformed
        cause = " ".join(str(error).split())
        raise LocalizationError(f"cannot start ROS with these arguments: {cause}") from error
    try:
        yield lambda: not signals
    except ParameterException as error:  # such as use_sim_time:=1
        raise LocalizationError(str(error)) from error
    finally:
        rclpy.shutdown()
