import os
import subprocess
import sys
from pathlib import Path

import pytest

from pf_localization.kernels import exp, kernel

SOURCES = {
    "constants": "import numpy as np\nGAIN = 2.0\nTABLE = np.array([0.0])\n",
    "records": "from typing import NamedTuple\nclass Pair(NamedTuple):\n  a: float\n  b: float\n",
    "helpers": """
from pf_localization.kernels import helper
import constants
@helper
def scaled(x):
    return constants.GAIN * x + constants.TABLE[0]
@helper
def unused(x):
    return x + 1
""",
    "program": """
from pf_localization.kernels import kernel
from helpers import scaled
from records import Pair
@kernel
def first(pair):
    return scaled(pair.a)
print(first(Pair(a=3.0, b=4.0)), "cached" if first.stats.cache_hits else "compiled")
""",
}
REPORT = """
from pf_localization.kernel_cache import cache_folder
try:
    cache_folder()
except Exception as error:
    print(error)
"""


@pytest.fixture
def project(tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path


def run(project, code="import program", **variables):
    variables = {"NUMBA_CACHE_DIR": str(project / "cache"), **variables}
    command = [sys.executable, "-B", "-c", code]
    output = subprocess.check_output(command, cwd=project, env=os.environ | variables, text=True)
    return output.strip()


def edit(path: Path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(project):
    assert run(project) == "6.0 compiled"
    edit(project / "helpers.py", "x + 1", "x + 2")
    edit(project / "program.py", "@kernel", "\n@kernel")
    assert run(project) == "6.0 cached"
    edit(project / "constants.py", "2.0", "3.0")
    assert run(project) == "9.0 compiled"
    edit(project / "constants.py", "0.0", "1.0")
    assert run(project) == "10.0 compiled"
    edit(project / "helpers.py", "x + constants", "x - constants")
    assert run(project) == "8.0 compiled"
    edit(project / "records.py", "a: float\n  b", "b: float\n  a")
    assert run(project) == "8.0 compiled"


def test_a_cache_that_a_power_cut_damaged_is_written_anew(project):
    run(project)
    (path,) = (project / "cache").rglob("*.nb?")
    whole = path.read_bytes()
    for damaged in (b"", whole[:1000], whole[:1000] + bytes(4096) + whole[5096:]):
        path.write_bytes(damaged)
        assert run(project) == "6.0 compiled"
    assert run(project) == "6.0 cached"


def test_kernels_run_on_a_full_disk(project):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    result, complaint = run(project, f"{no_room}; import program{REPORT}").splitlines()
    assert result == "6.0 compiled"
    assert "cannot cache the kernels" in complaint


def test_kernels_run_where_no_cache_can_be_written(project):
    (project / "__pycache__").touch()
    nowhere = str(project / "__pycache__" / "cache")
    output = run(
        project,
        f"import program{REPORT}",
        NUMBA_CACHE_DIR=nowhere,
        HOME=nowhere,
        XDG_CACHE_HOME=nowhere,
    )
    assert output.startswith("6.0 compiled\ncannot cache the kernels")


def test_python_can_call_a_helper_that_a_kernel_has_compiled():
    compiled = kernel(lambda x: exp(x))(-1.0)
    assert exp(-1.0) == pytest.approx(compiled) == pytest.approx(0.367879, abs=1e-6)
