"""The TF buffer against matrix algebra, and the choice of frames."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.inputs.frames.discovery import Frames, find_frames
from pf_localization.inputs.frames.tf_buffer import HISTORY, TfBuffer
from pf_localization.limits import MAX_TF_DEPTH, MAX_TF_FRAMES
from pf_localization.parameters import Parameters

vectors = st.tuples(*[st.floats(-10, 10)] * 3)


def rigid(position, rotation_vector):
    """One motion as a transform and, by Rodrigues' formula, as a 4 by 4 matrix."""
    angle = math.hypot(*rotation_vector)
    axis = np.divide(rotation_vector, angle) if angle > 1e-9 else np.array([0.0, 0.0, 1.0])
    cross, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] += math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
    matrix[:3, 3] = position
    return (*position, *(axis * math.sin(angle / 2)), math.cos(angle / 2)), matrix


@given(st.lists(st.tuples(st.integers(0), vectors, vectors), min_size=1, max_size=7), st.randoms())
def test_lookups_in_any_tree_agree_with_matrices(links, random):
    in_root, additions = [np.eye(4)], []
    for child, (choice, position, rotation) in enumerate(links, 1):
        transform, matrix = rigid(position, rotation)
        in_root.append(in_root[choice % child] @ matrix)
        additions.append((str(choice % child), str(child), 0.0, transform, random.random() < 0.5))
    random.shuffle(additions)
    tree = TfBuffer()
    for addition in additions:
        tree.add(*addition)
    for target, source in np.ndindex(len(in_root), len(in_root)):
        expected = np.linalg.inv(in_root[target]) @ in_root[source]
        found = se3.to_matrix(tree.lookup(str(target), str(source), 0.0))
        np.testing.assert_allclose(found, expected[:3], atol=1e-8)
    assert tree.lookup("0", "elsewhere", 0.0) is None


@pytest.mark.parametrize(("time", "share"), [(0, 0), (1, 0), (1.25, 0.25), (2, 1), (9, 1)])
def test_a_moving_link_is_interpolated_the_short_way_and_held_outside(time, share):
    tree = TfBuffer()
    tree.add("a", "b", 1.0, rigid((0, 0, 0), (0, 0, 3.0))[0], False)
    tree.add("a", "b", 2.0, rigid((4, 0, 0), (0, 0, 3.1 - math.tau))[0], False)
    pose = se3.to_plane(tree.lookup("a", "b", time))
    assert pose == pytest.approx((4 * share, 0, 3.0 + 0.1 * share), abs=1e-4)


def test_history_is_bounded_and_dropped_when_the_clock_goes_back():
    tree = TfBuffer()
    for time in range(1000):
        tree.add("a", "b", time, se3.IDENTITY, False)
    assert tree.moving_stamps("b") == list(range(1000 - HISTORY, 1000))
    tree.add("a", "b", 5, se3.IDENTITY, False)
    assert tree.moving_stamps("b") == [5]


def tree_of(description):
    """From 'a>b b-c': `>` is a moving link, and `-` a static one."""
    tree = TfBuffer()
    for link in description.split():
        tree.add(*link.replace(">", "-").split("-"), 0.0, se3.IDENTITY, "-" in link)
    return tree


@pytest.mark.parametrize(("link", "cause"), [("c>a", "loop"), ("b>b", "loop"), (">b", "no name")])
def test_impossible_links_are_refused(link, cause):
    with pytest.raises(LocalizationError, match=cause):
        tree_of(f"a>b b-c {link}")


def test_trees_past_the_limits_are_refused():
    with pytest.raises(LocalizationError, match="frames deep"):
        tree_of(" ".join(f"{n}-{n + 1}" for n in range(MAX_TF_DEPTH + 1)))
    with pytest.raises(LocalizationError, match="over 10,000 frames"):
        tree_of(" ".join(f"a-{n}" for n in range(MAX_TF_FRAMES + 1)))


@pytest.mark.parametrize(
    ("links", "topic", "expected"),
    [
        ("odom>base_link base_link>laser", None, "odom base_link base_link"),
        ("world-odom odom>chassis chassis-laser", None, "odom chassis chassis"),
        ("odom_combined>base_link base_link-laser", None, "odom_combined base_link base_link"),
        ("world>base_link base_link-laser", None, "world base_link base_link"),
        ("odom>imu imu-base_link base_link-laser", None, "odom base_link imu"),
        ("start>body body-laser", ("start", "body"), "start body body"),
        ("base_link>wheel base_link-laser", ("odom", "base_link"), "odom base_link"),
        ("odom-base_link base_link-laser", ("odom", "base_link"), "odom base_link"),
        ("base_footprint>base_link base_link>laser", None, ""),
        ("a/odom>a/base_link b/base_link-laser", None, ""),
        ("", None, ""),
    ],
)
def test_frames_are_found_from_the_data(links, topic, expected):
    frames = find_frames(tree_of(links), Parameters(), "laser", topic)
    assert frames == (Frames(*[*expected.split(), None][:3]) if expected else None)
