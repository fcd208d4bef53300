import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from pf_localization.smc.particles import Particles
print(Particles.normalized(np.zeros(2), np.log([1.0, 3.0])).weights.round(3).tolist())
"""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "XDG_CACHE_HOME": str(tmp_path / "file" / "cache"),
    }
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | nowhere)
    assert output.strip() == b"[0.25, 0.75]"
