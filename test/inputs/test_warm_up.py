import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, where no other test has loaded a kernel.
PROGRAM = """
import gc, json, sys
from numba.core.dispatcher import Dispatcher
from pipeline_harness import Run
from pf_localization.inputs.warm_up import warm_up
from pf_localization.parameters import Parameters

def loaded():
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    return {f"{k.__module__}.{k.__name__} {n}" for k in kernels for n in range(len(k.signatures))}

runs = [Run(duration=15, kidnap_at=8.0), Run(duration=4, odometry=()), Run("corridor", duration=4)]
runs[0].remove("/scan", 4.0, 6.0)
parameters = json.loads(sys.argv[1])
warm_up(Parameters(**parameters))
ready = loaded()
for run in runs:
    run.play(start=run is not runs[1], **parameters)
print(*(name for name in loaded() - ready if name.startswith("pf_localization")))
"""


@pytest.mark.parametrize(
    "parameters", ["{}", '{"laser_model_type":"beam", "proposal":"motion", "resampler":"residual"}']
)
def test_no_kernel_is_left_to_compile_during_a_drive(parameters):
    command = [sys.executable, "-c", PROGRAM, parameters]
    assert subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip() == ""
