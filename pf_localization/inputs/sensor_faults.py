"""What the drive has shown about the sensors, in words and as the values of summary.json."""

import math
from collections.abc import Iterable
from typing import Any

from pf_localization.geometry.se2 import Pose, compose, wrap_angle
from pf_localization.inputs.lidar.sensor import Lidar
from pf_localization.inputs.notices import Notifier
from pf_localization.models.calibration.calibrator import Calibrator
from pf_localization.models.calibration.least_squares import GROSS
from pf_localization.models.calibration.sweep_order import claimed_order
from pf_localization.models.calibration.values import CERTAIN, Values
from pf_localization.models.timed_scan import TimedScan

# For each quantity: the standard deviation from which it is reported, and the error from which it
# is a fault.
CLOCK = (0.01, 0.015)  # s
SHIFT, YAW = (0.01, 0.02), (math.radians(0.3), math.radians(0.7))  # m, rad
SCALE, TURN_SCALE, VEER = (0.01, 0.03), (0.015, 0.05), (0.006, math.radians(1))  # -, -, rad/m
STRAIGHT_DRIVE = 20.0  # m for which a wrong yaw waits for turns to show the position as well


def summary(lidars: Iterable[Lidar], wheels: Values | None) -> dict[str, Any]:
    odometry = dict.fromkeys(("scale", "turn_scale", "veer_rad_per_m"), None)
    known = wheels and {
        "scale": _if_known(wheels.scale, wheels.scale_sigma, SCALE),
        "turn_scale": _if_known(wheels.turn_scale, wheels.turn_sigma, TURN_SCALE),
        "veer_rad_per_m": _if_known(wheels.veer, wheels.veer_sigma, VEER),
    }
    by_frame = {lidar.frame: _summary_of(lidar) for lidar in lidars}
    return {"lidars": by_frame, "odometry": known or odometry}


def is_grossly_mounted(lidar: Lidar) -> bool:
    values = lidar.calibrator.values
    return bool(lidar.mounting) and (values.mirrored or values.turned or values.displaced)


def tell_of_lidar(lidar: Lidar, scan: TimedScan, notifier: Notifier) -> None:
    """Set or clear each of its lasting faults."""
    mounting_level = "error" if is_grossly_mounted(lidar) else "warning"
    for level, kind, text in (
        (mounting_level, "mounting", _mounting_text(lidar)),
        ("warning", "sweep_timing", _sweep_text(lidar, scan)),
    ):
        _set_fault(lidar, level, kind, text, notifier)
    tell_of_clock(lidar, notifier)


def withdraw(lidar: Lidar, notifier: Notifier) -> None:
    """Clear the faults that rest on what the lidar has just forgotten."""
    for kind in ("mounting", "sweep_timing", "floor_in_view"):
        _set_fault(lidar, "warning", kind, "", notifier)
    tell_of_clock(lidar, notifier)
    tell_of_wheels(lidar.calibrator, notifier)


def tell_of_attachments(lidar: Lidar, notifier: Notifier) -> None:
    _set_fault(lidar, "warning", "floor_in_view", _attached_text(lidar), notifier)


def tell_of_clock(lidar: Lidar, notifier: Notifier) -> None:
    _set_fault(lidar, "warning", "clock_offset", _clock_text(lidar), notifier)


def tell_of_wheels(calibrator: Calibrator, notifier: Notifier) -> None:
    values, parts = calibrator.values, []
    if calibrator.wheels_reversed:
        parts.append("has reported travel the wrong way round")
    if _is_fault(error := values.scale - 1, values.scale_sigma, SCALE) and values.plausible:
        parts.append(
            f"reads distances {abs(error):.1%} too {'long' if error > 0 else 'short'}:"
            f" multiply the wheel radius by {1 / values.scale:.3f}"
        )
    if _is_fault(error := values.turn_scale - 1, values.turn_sigma, TURN_SCALE) and error > -1:
        parts.append(
            f"reads turns {abs(error):.1%} too {'large' if error > 0 else 'small'}: multiply the"
            f" wheel separation by {values.turn_scale / (values.scale if parts else 1):.3f}"
        )
    if _is_fault(values.veer, values.veer_sigma, VEER):
        side = "left" if values.veer > 0 else "right"
        parts.append(f"veers {abs(math.degrees(values.veer)):.2f}° a metre to the {side}")
    notifier.set_fault(
        "warning", "odometry", f"the odometry {'; it '.join(parts)}" if parts else ""
    )


def _set_fault(lidar: Lidar, level: str, kind: str, text: str, notifier: Notifier) -> None:
    notifier.set_fault(level, f"{kind}:{lidar.frame}", text and f"lidar {lidar.frame!r} {text}")


def _summary_of(lidar: Lidar) -> dict[str, Any]:
    timing, values = lidar.timing, lidar.calibrator.values
    offset = _if_known(timing.measured + lidar.clock_gap, timing.sigma, CLOCK)
    shown = is_grossly_mounted(lidar) or (
        values.shift_sigma < SHIFT[0] and values.yaw_sigma < YAW[0]
    )
    return {
        "clock_offset_s": lidar.clock_gap if offset is None and lidar.own_clock else offset,
        "mounting": list(_true_mounting(lidar)) if shown else None,
    }


def _if_known(value: float, sigma: float, limits: tuple[float, float]) -> float | None:
    return value if sigma < limits[0] else None


def _is_fault(error: float, sigma: float, limits: tuple[float, float]) -> bool:
    """Whether it is large, and well enough known to be put in a file."""
    return sigma < limits[0] and abs(error) > limits[1] + CERTAIN / 2 * sigma


def _true_mounting(lidar: Lidar) -> Pose:
    values, (x, y, yaw) = lidar.calibrator.values, lidar.planar_mounting
    return compose(values.likely_error, (x, -y, -yaw) if values.mirrored else (x, y, yaw))


def _mounting_text(lidar: Lidar) -> str:
    values, (x, y, yaw) = lidar.calibrator.values, _true_mounting(lidar)
    shift, turn = math.hypot(*values.error[:2]), values.error[2]
    square = wrap_angle(round(yaw / (math.pi / 2)) * math.pi / 2)
    is_square = abs(wrap_angle(yaw - square)) < min(CERTAIN * values.yaw_sigma, GROSS[1] / 2)
    if is_square and (values.mirrored or values.turned):
        yaw = abs(square) if abs(square) > 3 else square + 0.0  # as it was most likely built
    if values.mirrored:
        return f"seems to be upside down: add 3.14 to its roll, with yaw {yaw:.2f}, in the URDF"
    if values.turned and values.reversed:
        return f"seems to face backwards: set yaw to {yaw:.2f} in the URDF"
    if values.turned:
        return f"seems to be turned by {math.degrees(turn):.0f}°: set yaw to {yaw:.2f} in the URDF"
    faulty = _is_fault(shift, values.shift_sigma, SHIFT) or _is_fault(turn, values.yaw_sigma, YAW)
    if values.displaced or (faulty and values.shift_sigma < SHIFT[0]):
        return (
            f"is {1000 * shift:.0f} mm and {abs(math.degrees(turn)):.1f}° from its mounting:"
            f" set x to {x:.3f}, y to {y:.3f} and yaw to {yaw:.4f} in the URDF"
        )
    if faulty and values.fit.travel > STRAIGHT_DRIVE:
        return f"is turned by {math.degrees(turn):.1f}°: set yaw to {yaw:.4f} in the URDF"
    return ""


def _clock_text(lidar: Lidar) -> str:
    timing = lidar.timing
    if lidar.own_clock:
        return (
            f"has stamps {lidar.clock_gap:+.1f} s from the odometry's: pairing by arrival. Check"
            " use_sim_time and that the computers' clocks agree"
        )
    if not (timing.offset and _is_fault(timing.measured, timing.sigma, CLOCK)):
        return ""
    cause = ", as if at the end of their sweep" if timing.offset == timing.duration else ""
    return (
        f"stamps its scans {1000 * abs(timing.offset):.0f} ms"
        f" {'late' if timing.offset > 0 else 'early'}{cause}. That is corrected here; for the"
        f" costmaps, have its driver add {-timing.offset:.3f} s to the stamps"
    )


def _sweep_text(lidar: Lidar, scan: TimedScan) -> str:
    order, beams = lidar.timing.order, []
    if order == claimed_order(scan):
        return ""
    if not order.direction:
        return "sends scans that are already de-skewed: have its driver set time_increment to 0"
    if not scan.duration:
        beams.append(f"takes {lidar.timing.duration:.2f} s over a sweep, which it does not say")
    if order.direction < 0:
        beams.append("measures its beams from the last to the first")
    if order.seam:
        beams.append(f"begins its sweep {order.seam:.0%} of the way through its beams")
    return (
        f"{', and '.join(beams)}. That is corrected here; in the driver, list the beams as they"
        " are measured, with their time_increment"
    )


def _attached_text(lidar: Lidar) -> str:
    floor, share = lidar.attachments.lasting_floor, lidar.attachments.lasting_share
    if floor is None:
        return (
            f"sees something that travels with it, over {360 * share:.0f}° of its view."
            " Those returns are dropped here; filter them out for the costmaps too"
        ) * bool(share)
    height = lidar.mounting[2] if lidar.mounting else 0.0
    distance, bearing = floor.distance, floor.bearing
    text = f"seems to see the floor {distance:.1f} m away. Those returns are dropped here; level it"
    if height <= 0:
        return text
    tilt, towards = math.atan2(height, distance), bearing - lidar.planar_mounting[2]
    roll, pitch = round(-tilt * math.sin(towards), 3) + 0.0, tilt * math.cos(towards)
    return f"{text}, or add {roll:.3f} to its roll and {pitch:.3f} to its pitch in the URDF"
