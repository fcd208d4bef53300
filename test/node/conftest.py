import pytest


@pytest.fixture(scope="session")
def cached_kernels():
    """So that no test's patience has to allow for a node that compiles."""
    from pf_localization.inputs.warm_up import warm_up

    warm_up()


@pytest.fixture
def rig(tmp_path, request, cached_kernels):
    """The test bench. Parametrize it indirectly to give it a namespace."""
    from tools.rig import Rig

    with Rig(tmp_path, getattr(request, "param", "")) as rig:
        yield rig


@pytest.fixture
def drive():
    from pf_localization.simulator.drive import Scenario, simulate

    return simulate("office", Scenario(seed=1, duration=600))
