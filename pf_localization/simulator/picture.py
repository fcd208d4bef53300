"""Draws a localized drive: the map, the paths, the last scan and the particles.

It uses Matplotlib because the report's Plotly needs a browser to write a PNG.
"""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from pf_localization.geometry.se2 import FloatArray, compose, transform_points
from pf_localization.maps.grid import OCCUPIED_FROM, OccupancyGrid
from pf_localization.simulator.drive import Drive
from pf_localization.simulator.messages import beam_angles, planar, stamp_of
from pf_localization.simulator.score import Score

TRUTH, ESTIMATE, ODOMETRY, SCAN, PARTICLES = "#a9d6b8", "#1456b8", "#e08a1e", "#e0314b", "#7b3fc4"
CELL_COLOURS = ListedColormap(["#e9ecf0", "white", "#2b313b"])  # unknown, free, occupied
SURROUNDINGS = 500  # cells shown around the path, so that a large map does not dwarf it


def draw(drive: Drive, score: Score, particles: FloatArray, path: Path) -> None:
    """Save the picture. `particles` is (N, 3), in the map frame."""
    figure = Figure(figsize=(11, 5.2), dpi=110, constrained_layout=True)
    layout = figure.add_gridspec(2, 2, width_ratios=(2.5, 1))
    _draw_overview(figure.add_subplot(layout[:, 0]), drive, score, particles)

    cloud = figure.add_subplot(layout[0, 1], title="The last particles, from their mean (cm)")
    if len(particles):
        x, y = 100 * (particles[:, :2] - particles[:, :2].mean(axis=0)).T
        dx, dy = np.cos(particles[:, 2]), np.sin(particles[:, 2])
        cloud.quiver(x, y, dx, dy, color=PARTICLES, alpha=0.5, scale=22, width=0.004)
    cloud.set_aspect("equal", adjustable="datalim")

    error = figure.add_subplot(layout[1, 1], xlabel="time (s)")
    error.set_title(f"Position error (mm), RMSE {1000 * score.rmse:.1f}")
    error.plot(score.times, 1000 * score.errors, color=ESTIMATE, linewidth=1)
    error.set_ylim(bottom=0)
    for axes in (cloud, error):
        axes.title.set_fontsize(10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def _draw_overview(axes: Axes, drive: Drive, score: Score, particles: FloatArray) -> None:
    odometry, scan = _odometry_and_scan(drive, score.stamps[-1])
    _draw_map(axes, drive.map, score.true[:, :2])
    axes.plot(*score.true[:, :2].T, color=TRUTH, linewidth=6, label="ground truth")
    axes.plot(*score.estimated[:, :2].T, color=ESTIMATE, linewidth=1.4, label="estimate")
    axes.plot(*odometry.T, "--", color=ODOMETRY, linewidth=1.4, label="odometry alone")
    scan = transform_points(tuple(score.estimated[-1]), scan)
    axes.plot(*scan.T, ".", color=SCAN, markersize=3, label="last scan")
    axes.plot(*particles[:, :2].T, ".", color=PARTICLES, markersize=7, label="particles")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncol=5, frameon=False)
    axes.xaxis.set_major_formatter("{x:g} m")
    axes.yaxis.set_major_formatter("{x:g} m")
    axes.spines[:].set_visible(False)


def _draw_map(axes: Axes, grid: OccupancyGrid, path: FloatArray) -> None:
    """Show the known cells near the path, turned by the origin's yaw."""
    visited = grid.to_cells(path)
    low = np.maximum(visited.min(axis=0) - SURROUNDINGS, 0).astype(int)
    high = (visited.max(axis=0) + SURROUNDINGS).astype(int)
    cells = grid.cells[low[1] : high[1], low[0] : high[0]]
    to_map = Affine2D().translate(*(low + 0.5)).scale(grid.resolution).rotate(grid.origin[2])
    to_map.translate(*grid.origin[:2])
    axes.imshow(
        np.digitize(cells, [0, OCCUPIED_FROM]),
        cmap=CELL_COLOURS,
        vmin=0,
        vmax=2,
        origin="lower",
        transform=to_map + axes.transData,
    )
    known = to_map.transform(np.argwhere(cells >= 0)[:, ::-1])
    (left, bottom), (right, top) = known.min(axis=0) - 0.4, known.max(axis=0) + 0.4
    axes.set(xlim=(left, right), ylim=(bottom, top), facecolor=CELL_COLOURS(0))


def _odometry_and_scan(drive: Drive, stamp_ns: int) -> tuple[FloatArray, FloatArray]:
    """Odometry's path from the true start, and one scan's ends in the base frame."""
    lidar, start = drive.scenario.lidars[0], drive.true_pose(0.0)
    odometry = []
    for topic, _, message in drive:
        if topic == "/odom":
            odometry.append(compose(start, planar(message.pose.pose))[:2])
        elif topic == lidar.topic and stamp_of(message) == stamp_ns:
            break
    hit = np.isfinite(message.ranges)
    angles = beam_angles(lidar)[hit]
    ends = np.column_stack([np.cos(angles), np.sin(angles)]) * message.ranges[hit, None]
    return np.array(odometry), transform_points(lidar.mounting, ends)
