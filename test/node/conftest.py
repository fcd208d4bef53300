import pytest


@pytest.fixture
def rig(tmp_path, request):
    """The test bench. Parametrize it indirectly to give it a namespace."""
    from tools.rig import Rig

    with Rig(tmp_path, getattr(request, "param", "")) as rig:
        yield rig


@pytest.fixture
def drive():
    from pf_localization.simulator.drive import Scenario, simulate

    return simulate("office", Scenario(seed=1, duration=600))
