"""The lifecycle node: its transitions, its live parameters, and the loop that does the work.

All that needs Numba is imported at configure. Nav2's manager gives a restarted node only 5 s after
the bond's timeout to offer its services, and on a small, busy computer the imports take longer.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParameters, SetParametersAtomically
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter

from pf_localization.errors import LocalizationError
from pf_localization.node.internal_errors import InternalErrors, describe
from pf_localization.node.ros.executor import Executor
from pf_localization.node.ros_parameters import check, declare_parameters, our_values
from pf_localization.node.saved_pose import PoseSaver, read_memory, saved_pose_path
from pf_localization.parameters import Parameters

if TYPE_CHECKING:
    from pf_localization.localizer.estimate import Memory
    from pf_localization.models.prepared_map import PreparedMap
    from pf_localization.node.bond import Bond
    from pf_localization.node.wiring import Wiring

T = TypeVar("T")

# s between ticks when nothing comes. Just over a 10 Hz lidar's period, so that its scans suffice.
LONGEST_WAIT = 0.11
JOB_POLL = 0.01  # s between looks at a job that a request is waiting for
CHANGING_SERVICES = (ChangeState, SetParameters, SetParametersAtomically)
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class LocalizationNode(LifecycleNode):
    """Localizes while active. Everything but long jobs runs on the thread that calls `tick`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._errors = InternalErrors(self.get_logger().error)
        self._loop = Executor(self, self._errors)
        self._worker = ThreadPoolExecutor(max_workers=1)  # prepares maps and runs searches
        self._saver = PoseSaver(self.get_namespace(), self.get_logger().warning)
        self._bond: Bond | None = None
        self._wiring: Wiring | None = None
        self._memory: Memory | None = None  # where the robot was at the last deactivation
        # After the above: if this raises, newer rclpy still calls destroy_node at shutdown.
        self.settings = declare_parameters(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)

    def start(self) -> bool:
        """Configure and activate without a manager. Returns whether that worked."""
        return bool(self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS)

    def tick(self, timeout: float = LONGEST_WAIT, deferred: Container[type] = ()) -> None:
        """Wait for a scan or a request, then do all that is due."""
        now = self._loop.spin_once(timeout, deferred)
        if self._bond:
            self._bond.tick(self.settings.bond_heartbeat_period, now)
        if self._wiring:
            with self._errors:
                self._wiring.tick(now)
                if self._wiring.is_active:
                    self._saver.tick(self._wiring.pipeline.memory, self.settings, now)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        settings = self.settings
        try:
            from pf_localization.inputs.warm_up import warm_up
            from pf_localization.node.map_loading import load_prepared_map
            from pf_localization.node.wiring import Wiring

            # Topics come first, so that discovery runs while the kernels load.
            self._wiring = Wiring(self._loop, self._worker, self._errors, settings)
            with suppress(ImportError):
                from pf_localization.node.bond import Bond

                self._bond = Bond(self._loop)
            self.get_logger().info("loading the kernels; the first start compiles them")
            loaded = self._while_ticking(partial(load_prepared_map, settings))
            self._while_ticking(partial(warm_up, settings))
            self._wiring.apply(settings, loaded)
            if memory := self._recall():
                self._wiring.pipeline.recall(memory)
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(f"cannot configure: {_cause(error)}")
            self._release()
            return FAILURE
        return SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        assert self._wiring is not None
        now = time.monotonic()
        self._wiring.activate(now)
        if self._bond:
            self._bond.start(now)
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
        """The process is ending."""
        # The bond is left to time out. Told that it is broken, Nav2's manager would at once send
        # a request to this process, and wait for ever for the answer.
        self._bond = None
        self._release()
        self._worker.shutdown(wait=False, cancel_futures=True)
        super().destroy_node()
        self._saver.wait()

    def _stop(self) -> None:
        """Stop publishing, break the bond, and save the pose."""
        if self._wiring is None or not self._wiring.is_active:
            return
        now = time.monotonic()
        self._wiring.deactivate(now)
        if self._bond:
            self._bond.stop(now)
        self._memory = self._wiring.pipeline.memory()
        if self._memory:
            self._saver.save(self._memory, self.settings)

    def _release(self) -> None:
        """Drop the map, the filter, and the topics and services."""
        self._stop()
        for part in (self._wiring, self._bond):
            if part:
                part.close()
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
        """Take a set of changes whole, or refuse it whole: all that can fail comes first."""
        changes = our_values(parameters)
        try:
            settings = self.settings.updated(changes)
            check(self, settings)
            if self._wiring and changes:
                loaded = self._prepare(self._wiring, settings, changes)
                self._wiring.apply(settings, loaded)
        except Exception as error:
            return SetParametersResult(successful=False, reason=_cause(error))
        self.settings = settings
        return SetParametersResult(successful=True)

    def _prepare(
        self, wiring: Wiring, settings: Parameters, changed: Container[str]
    ) -> PreparedMap | None:
        """Do the slow part of a change. Returns the map that it names, if any."""
        from pf_localization.inputs.warm_up import CHOOSING_KERNELS, warm_up
        from pf_localization.node.map_loading import load_prepared_map

        loaded = None
        if "map_file" in changed and settings.map_file:
            if settings.first_map_only and wiring.pipeline.grid:
                raise LocalizationError("map_file cannot change while first_map_only is set")
            loaded = self._while_ticking(partial(load_prepared_map, settings))
        if any(name in changed for name in CHOOSING_KERNELS):
            self._while_ticking(partial(warm_up, settings))
        ready = None
        while (prepared := wiring.pipeline.prepared_map) is not ready:  # another may come meanwhile
            assert prepared is not None
            self._while_ticking(partial(prepared.likelihood_field, settings))
            ready = prepared
        return loaded

    def _while_ticking(self, job: Callable[[], T]) -> T:
        """Wait for a long job on the worker thread, and meanwhile keep TF and the bond going."""
        future = self._worker.submit(job)
        while not future.done():
            self.tick(JOB_POLL, CHANGING_SERVICES)
        self.tick(0.0, CHANGING_SERVICES)  # takes up a map that the worker prepared before the job
        return future.result()

    def _change_state(self, change: Callable[..., Any], request: Any, response: Any) -> Any:
        """Refuse an impossible transition. rclpy raises instead, and Nav2's reset asks for them."""
        try:
            return change(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            response.success = False
            return response


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, LocalizationError) else describe(error)
