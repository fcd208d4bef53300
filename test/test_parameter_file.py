import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pf_localization.errors import LocalizationError
from pf_localization.parameter_file import parse_assignments, read_parameter_file
from pf_localization.parameters import SPECS, Parameters


def read(folder, text):
    path, warnings = folder / "params.yaml", []
    path.write_bytes(text.encode())
    return read_parameter_file(path, warnings.append), warnings


@pytest.mark.parametrize(
    "text",
    [
        "amcl:\n  ros__parameters:\n    alpha1: 0.001\n    initial_pose:\n      x: 2.0",
        "\ufeffamcl:\r\n  ros__parameters:\r\n    alpha1: 1e-3\r\n    initial_pose.x: 2\r\n",
        "/**: {ros__parameters: {alpha1: .001, initial_pose: {x: '2'}, use_sim_time: True}}",
        "/**/amcl: {ros__parameters: {alpha1: 0.001, initial_pose.x: 2}}",
        "/robot1/pf_localization: {ros__parameters: {alpha1: 0.001, initial_pose.x: 2}}",
        "robot1: {amcl: {ros__parameters: {alpha1: 0.001, initial_pose.x: 2}}}",
        "alpha1: 0.001\ninitial_pose: {x: 2}",
        # Other nodes' values stay out, a node's own beat a wildcard's, and sections add up.
        "amcl: {ros__parameters: {alpha1: 0.001}}\n"
        "bt_navigator: {ros__parameters: {odom_topic: other, plugins: [a, b]}}\n"
        "local_costmap: {local_costmap: {ros__parameters: {transform_tolerance: 9.0}}}\n"
        "/**: {ros__parameters: {alpha1: 5.0, robot_radius: 0.2}}\n"
        "amcl: {ros__parameters: {initial_pose.x: 2.0}}",
        "amcl: {ros__parameters: {alpha1: 5.0, initial_pose.x: 2}}\n"
        "pf_localization: {ros__parameters: {alpha1: 0.001}}",
        "shared: &shared {alpha1: 5.0, initial_pose.x: 2}\n"
        "amcl: {ros__parameters: {alpha1: 0.001, <<: *shared}}",
    ],
)
def test_ways_of_typing_the_same_values(tmp_path, text):
    assert read(tmp_path, text) == ({"alpha1": 0.001, "initial_pose.x": 2.0}, [])


def test_values_take_their_parameters_types(tmp_path):
    text = "base_frame_id: 010\nmax_particles: 2e3\ntf_broadcast: Off\nextra_scan_topics: [a, b]"
    values, _ = read(tmp_path, text)
    assert values == {
        "base_frame_id": "010",
        "max_particles": 2000,
        "tf_broadcast": False,
        "extra_scan_topics": "a,b",
    }


def test_unknown_name_warns_in_a_file_and_fails_on_the_command_line(tmp_path):
    values, warnings = read(tmp_path, "amcl: {ros__parameters: {max_particle: 9, max_beams: 9}}")
    assert values == {"max_beams": 9}
    assert len(warnings) == 1 and "'max_particles'" in warnings[0]
    with pytest.raises(LocalizationError, match="'max_particles'"):
        parse_assignments(["max_particle:=9"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("planner: {ros__parameters: {a: 1}}", "no section for amcl.*planner"),
        ("amcl: {ros_parameters: {alpha1: 1}}", "ros__parameters"),
        ("amcl:\n  ros__parameters:\n  alpha1: 0.2", "alpha1 must be indented"),
        ("amcl:\n  ros__parameters:\n    alpha2: 0.2\nalpha1: 0.2", "alpha1 must be indented"),
        ("alpha1: 0,2", "alpha1 must be a number"),
        ("max_beams: 1.5", "max_beams must be a whole number"),
        ("tf_broadcast: maybe", "tf_broadcast must be true or false"),
        (
            "a/amcl: {ros__parameters: {alpha1: 1}}\nb/amcl: {ros__parameters: {alpha1: 2}}",
            "a/amcl and b/amcl",
        ),
    ],
)
def test_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    with pytest.raises(LocalizationError, match=f"params.yaml.*{cause}"):
        read(tmp_path, text)


def test_every_default_survives_the_command_line():
    values = parse_assignments(f"{name}:={spec.default}" for name, spec in SPECS.items())
    assert Parameters().updated(values) == Parameters()
    assert parse_assignments([f"random_seed:={2**60 + 1}"]) == {"random_seed": 2**60 + 1}
    with pytest.raises(LocalizationError, match="NAME:=VALUE"):
        parse_assignments(["alpha1=0.2"])


PIECES = ["amcl", "/**", "ros__parameters", "alpha1", "max_beams", ": ", ":\n  ", "\n", "nan"]
PIECES += ["{", "}", "[", "]", ", ", "1e999", "-1", "&a ", "*a", "<<", "'", "\t", "---\n", "\0"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_gives_parameters_or_one_line(tmp_path_factory, pieces):
    try:
        Parameters().updated(read(tmp_path_factory.getbasetemp(), "".join(pieces))[0])
    except LocalizationError as error:
        assert "\n" not in str(error)
