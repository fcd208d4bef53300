"""The lifecycle node: its transitions, its live parameters, and the timer that does the work."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter

from pf_localization.errors import LocalizationError
from pf_localization.inputs.warm_up import warm_up
from pf_localization.localizer.estimate import Memory
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.node.ros.endpoints import Endpoints
from pf_localization.node.ros.gates import Occasional
from pf_localization.node.ros.inbox import Inbox
from pf_localization.node.ros.pacer import TICK
from pf_localization.node.ros_parameters import check_topics, declare_parameters, our_values
from pf_localization.node.saved_pose import PoseSaver, read_memory, saved_pose_path
from pf_localization.node.wiring import Wiring
from pf_localization.parameters import Parameters

if TYPE_CHECKING:
    from pf_localization.node.bond import Bond

T = TypeVar("T")

MAP_NAMES = {"map_file", "map_topic", "global_frame_id"}  # the served map depends on these
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class LocalizationNode(LifecycleNode):
    """Localizes while active. Everything but the worker's long jobs runs on one thread."""

    def __init__(self, name: str) -> None:
        self._occasional = Occasional()
        super().__init__(name)
        self._inbox = Inbox(self)
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._saver = PoseSaver(self.get_namespace(), self._worker, self.get_logger().warning)
        self._bond_endpoints = Endpoints(self, self._inbox)
        self._bond: Bond | None = None
        self._wiring: Wiring | None = None
        self._memory: Memory | None = None  # where the robot was at the last deactivation
        self._active = False
        # After the above: if this raises, newer rclpy still calls destroy_node at shutdown.
        self.settings = declare_parameters(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        # On the steady clock: a paused simulation must not stop the bond or the diagnostics.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = self.create_timer(TICK, self._tick, MutuallyExclusiveCallbackGroup(), steady)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)

    @property
    def default_callback_group(self) -> Occasional:
        """rclpy puts its dozen services for parameters and the lifecycle here."""
        return self._occasional

    def start(self) -> bool:
        """Configure and activate without a manager. Returns whether that worked."""
        return bool(self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        try:
            # Topics come first, so that discovery runs while the kernels load.
            self._wiring = Wiring(self, self._inbox, self._worker, self.settings)
            with suppress(ImportError):
                from pf_localization.node.bond import Bond

                self._bond = Bond(self._bond_endpoints, Endpoints(self, self._inbox))
            grid = _load_map(self.settings.map_file) if self.settings.map_file else None
            self.get_logger().info("loading the kernels; the first start compiles them")
            warm_up(self.settings)
            if grid is not None:
                _set_map(self._wiring, grid, self.settings.map_file)
                self._wiring.serve_map()
            if memory := self._recall():
                self._wiring.pipeline.recall(memory)
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(f"cannot configure: {error}")
            self._release()
            return FAILURE
        return SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        assert self._wiring is not None
        now = time.monotonic()
        self._active = True
        self._wiring.activate(now)
        if self._bond:
            self._bond.start(self.settings.bond_heartbeat_period, now)
        self.get_logger().info("active")
        return SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._stop()
        return SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self._release()
        gc.collect()  # callbacks form cycles, which would hold on to a large map
        settings = self.settings
        if self._memory and settings.set_initial_pose and not settings.always_reset_initial_pose:
            # As AMCL does, or the next configure would put the robot back at its start.
            pose = zip(("x", "y", "yaw"), self._memory.pose, strict=True)
            self.set_parameters([Parameter(f"initial_pose.{k}", value=float(v)) for k, v in pose])
        return SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self._release()
        return SUCCESS

    def destroy_node(self) -> None:
        self._release()
        self._worker.shutdown()  # lets the last pose reach the disk
        super().destroy_node()

    def _tick(self) -> None:
        now = self._inbox.drain()
        self._occasional.tick(now)
        if self._bond:
            self._bond.tick(now)
        if self._wiring:
            self._wiring.tick(now)
            if self._active:
                self._saver.tick(self._wiring.pipeline.memory, self.settings, now)
        delay = self._wiring.pacer.delay(time.monotonic()) if self._wiring else TICK
        self._timer.timer_period_ns = round(delay * 1e9)
        self._timer.reset()

    def _stop(self) -> None:
        """Stop publishing, break the bond, and save the pose."""
        if self._wiring is None or not self._active:
            return
        self._active = False
        now = time.monotonic()
        if self._bond:
            self._bond.stop(now)
        self._memory = self._wiring.pipeline.memory()
        if self._memory:
            self._saver.save(self._memory, self.settings)
        self._wiring.deactivate(now)

    def _release(self) -> None:
        """Drop the map, the filter, and the topics and services."""
        self._stop()
        if self._wiring:
            self._wiring.close()
        self._bond_endpoints.close()
        self._wiring = self._bond = None

    def _recall(self) -> Memory | None:
        """Where the robot last was, in this run or an earlier one."""
        settings = self.settings
        if settings.set_initial_pose or settings.always_reset_initial_pose:
            return None
        if self._memory or not settings.initialize_at_saved_pose:
            return self._memory
        try:
            return read_memory(saved_pose_path(settings, self.get_namespace()))
        except LocalizationError as error:
            self.get_logger().warning(f"{error}; searching the map instead")
            return None

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """Take a set of changes whole, or refuse it whole."""
        changes = our_values(parameters)
        try:
            settings = self.settings.updated(changes)
            check_topics(settings)
            if self._wiring and changes:
                self._apply(self._wiring, settings, set(changes))
        except LocalizationError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)

    def _apply(self, wiring: Wiring, settings: Parameters, names: set[str]) -> None:
        if "cloud_topic" in names:  # the one parameter that can need another kernel
            self._while_ticking(partial(warm_up, settings))
        serves_anew = settings.map_file and names & MAP_NAMES
        if serves_anew:
            grid = self._while_ticking(partial(_load_map, settings.map_file))
            _set_map(wiring, grid, settings.map_file)
        wiring.apply(settings)
        if serves_anew:
            wiring.serve_map()

    def _while_ticking(self, job: Callable[[], T]) -> T:
        """Wait for a long job on the worker thread, and meanwhile keep TF and the bond going."""
        future = self._worker.submit(job)
        while not wait([future], TICK).done:
            self._tick()
        return future.result()

    def _change_state(self, change: Callable[..., Any], request: Any, response: Any) -> Any:
        """Refuse an impossible transition. rclpy raises instead, and Nav2's reset asks for them."""
        try:
            return change(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            response.success = False
            return response


def _load_map(path: str) -> OccupancyGrid:
    from pf_localization.maps.map_file import load_map  # Pillow is needless beside a map server

    return load_map(Path(path).expanduser())


def _set_map(wiring: Wiring, grid: OccupancyGrid, path: str) -> None:
    try:
        wiring.pipeline.set_map(grid, time.monotonic())
    except LocalizationError as error:
        raise LocalizationError(f"{path}: {error}") from error
