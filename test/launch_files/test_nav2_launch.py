import pytest

pytest.importorskip("launch_testing", reason="the launch tests need a full ROS 2: colcon test")
pytest.importorskip("tf_transformations")

from launch_observer import FOLDER, Observer, launch_of, office_map, robot_in


@pytest.mark.launch_test
def generate_test_description():
    nav2_file = FOLDER / "nav2.yaml"
    nav2_file.write_text("amcl:\n  ros__parameters:\n    max_particles: 321\n")
    return launch_of(
        "localization_launch.py",
        robot_in("robot1"),
        map=office_map(),
        params_file=str(nav2_file),
        namespace="robot1",
    )


class TestNav2(Observer):
    namespace = "robot1"

    def test_the_manager_brings_it_up(self):
        self.assert_localized()
        self.assertLessEqual(self.health("particles")[-1], 321)
