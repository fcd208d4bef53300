import pytest


@pytest.fixture(autouse=True)
def launch_testing_plugin(pytestconfig):
    """Without the plugin nothing launches, and pytest takes these for plain unit tests."""
    if not pytestconfig.pluginmanager.has_plugin("launch_testing"):
        pytest.skip("the launch tests need the installed package: colcon test")
