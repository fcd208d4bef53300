"""What the node costs, in its own process over DDS: python -m benchmarks.node_load

It takes about three minutes, or with --typical half a minute for the typical load alone. The
computer should be otherwise idle. Linux only.
"""

import argparse
import heapq
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Empty

from benchmarks.memory import peak_megabytes
from pf_localization.inputs.warm_up import warm_up
from pf_localization.node.ros.endpoints import best_effort, reliable
from pf_localization.simulator.drive import Drive, Event, Lidar, Scenario, simulate
from pf_localization.simulator.messages import TYPESTORE, header, stamp_of
from tools.rig import Process, Rig

Rows = list[tuple[str, str]]

NODE = "pf_localization_node"
SECONDS = 15.0  # of each measurement
# As a real lidar, this one stamps a scan at its first beam and sends it after its last.
TYPICAL = Scenario(seed=3, duration=600, lidars=(Lidar(rate=9.93, sweep_time=0.1),))
HEAVY = replace(
    TYPICAL, odometry_rate=200, lidars=(Lidar(rate=40, beams=1081, sweep_time=0.01875),)
)


def measure() -> Rows:
    """Every figure, as (what, figure)."""
    return [*start_up(), *typical_load(), *heavy_load(), *staying_lost(), *during_a_search()]


def start_up() -> Rows:
    """From starting the process, beside a running robot, to the first pose. None is given."""
    rows = []
    drive = simulate("office", TYPICAL)
    with TemporaryDirectory() as cache:
        for kind in ("no", "a warm"):
            with _rig() as rig:
                os.environ["NUMBA_CACHE_DIR"] = cache  # the rig restores the environment
                map_file = rig.map_file(drive)
                rig.play(drive)
                rig.run(0.5)
                started = time.monotonic()
                rig.start(NODE, map_file=map_file)
                rig.until(lambda rig=rig: rig.poses, timeout=300)
                seconds = rig.poses.arrivals[0] - started
                rows.append((f"start to first pose, from {kind} cache", f"{seconds:.1f} s"))
    return rows


def typical_load() -> Rows:
    warm_up()  # a node that compiles keeps the compiler's memory
    with _rig() as rig:
        drive = simulate("office", TYPICAL)
        node = rig.start(NODE, map_file=rig.map_file(drive))
        rig.play(drive)
        first = len(rig.more_poses(10))
        share = _core_share(rig, node)
        answers = zip(rig.poses[first:], rig.poses.arrivals[first:], strict=True)
        delays = [arrival - rig.scans_sent[stamp_of(pose)] for pose, arrival in answers]
        figure = (
            f"{share:.1%} of a core, {peak_megabytes(node.popen.pid):.0f} MB;"
            f" scan to pose {np.percentile(delays, 95) * 1e3:.0f} ms at p95"
        )
        waits = _service_times(rig)
    return [
        ("node, TF and odometry at 50 Hz, scans at 10 Hz", figure),
        ("node, a service call", f"{np.median(waits):.1f} ms; the longest {max(waits):.1f} ms"),
    ]


def heavy_load() -> Rows:
    with _rig() as rig:
        drive = simulate("office", HEAVY)
        rig.publishers["/clock"] = rig.endpoints.publisher(Clock, "/clock", best_effort(1))
        rig.endpoints.subscribe(PoseArray, "particle_poses", reliable(1), lambda *_: None, raw=True)
        node = rig.start(NODE, map_file=rig.map_file(drive), use_sim_time=True)
        rig.play(drive, heapq.merge(drive, _clock(drive), key=itemgetter(1)))
        rig.more_poses(40)
        rig.scans_sent.clear()
        share = _core_share(rig, node)
        sent = set(rig.scans_sent)
        rig.run(0.5)
        dropped = len(sent - {stamp_of(pose) for pose in rig.poses})
    what = "node, 1,081 beams at 40 Hz, TF and odometry at 200 Hz, /clock at 1 kHz, a listener"
    return [(what, f"{share:.1%} of a core; {dropped} of {len(sent)} scans dropped")]


def staying_lost() -> Rows:
    with _rig() as rig:
        diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
        node = rig.start(NODE, map_file=rig.map_file(simulate("warehouse")))
        rig.play(simulate("office", TYPICAL))
        rig.until(lambda: rig.state in ("searching", "lost"))
        share = _core_share(rig, node)
        gap = np.diff(diagnostics.arrivals[-int(SECONDS) :]).max()
    return [("node, on the wrong map", f"{share:.1%} of a core; diagnostics gap {gap:.2f} s")]


def during_a_search() -> Rows:
    """The longest silence between a kidnap and the recovery. Diagnostics come every second."""
    with _rig() as rig:
        diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
        drive = simulate("office", replace(TYPICAL, kidnap_at=3.0))
        rig.start(NODE, map_file=rig.map_file(drive))
        rig.call(Empty, "request_nomotion_update")  # answered once the node is up
        rig.play(drive)
        rig.until(lambda: rig.state == "lost")
        first = len(diagnostics) - 1
        rig.until(lambda: rig.state == "tracking")
        rig.run(1.5)
        gap = np.diff(diagnostics.arrivals[first:]).max()
    return [("node, longest gap in the diagnostics during a search", f"{gap:.2f} s")]


@contextmanager
def _rig() -> Iterator[Rig]:
    with TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        yield rig


def _clock(drive: Drive) -> Iterator[Event]:
    clock = TYPESTORE.types["rosgraph_msgs/msg/Clock"]
    for tick in itertools.count():
        yield "/clock", tick / 1000, clock(header(drive.stamp_ns(tick / 1000), "").stamp)


def _service_times(rig: Rig) -> list[float]:
    """Round trips in ms, at all phases of the lidar's period."""
    client, times = rig.other.create_client(Empty, "request_nomotion_update"), []
    rig.until(client.service_is_ready)
    for _ in range(55):
        rig.run(0.137)
        started = time.monotonic()
        rig.executor.spin_until_future_complete(client.call_async(Empty.Request()), 5.0)
        times.append((time.monotonic() - started) * 1e3)
    return times


def _core_share(rig: Rig, node: Process) -> float:
    """The node's CPU time, over all its threads, for each second of the drive."""

    def cpu_seconds() -> float:
        fields = Path(f"/proc/{node.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    rig.run(SECONDS)
    return (cpu_seconds() - before) / SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--typical", action="store_true")
    for what, figure in typical_load() if parser.parse_args().typical else measure():
        print(f"{what}: {figure}")
