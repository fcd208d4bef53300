"""Build the ROS interface packages that have no wheel into the running virtual environment.

Each folder of tools/interfaces declares the types in use, with upstream's names and fields.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

INTERFACES = Path(__file__).resolve().parent / "interfaces"
PREFIX = Path(sys.prefix)


def repair_include_paths() -> None:
    """The wheels' CMake files name the Python and NumPy headers of the computer that built them."""
    headers = f'"{sysconfig.get_path("include")};{np.get_include()}"'
    for path in PREFIX.glob("share/*/cmake/*_pyExport.cmake"):
        path.write_text(re.sub(r'"/opt/python/[^"]*"', lambda _: headers, path.read_text()))


def build(package: Path) -> None:
    """Generate, compile and install one interface package."""
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(PREFIX),
        "CMAKE_PREFIX_PATH": str(PREFIX),
        "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(package, Path(scratch) / package.name)
        shutil.copy(INTERFACES / "CMakeLists.txt", source)
        manifest = (INTERFACES / "package.xml.in").read_text()
        (source / "package.xml").write_text(manifest.replace("@PACKAGE@", package.name))
        options = {
            "PACKAGE": package.name,
            "CMAKE_INSTALL_PREFIX": PREFIX,
            "Python3_EXECUTABLE": sys.executable,
            "BUILD_TESTING": "OFF",
        }
        for command in (
            ["cmake", "-B", "build", *(f"-D{name}={value}" for name, value in options.items())],
            ["cmake", "--build", "build", "--target", "install"],
        ):
            run = subprocess.run(
                command, cwd=source, env=environment, capture_output=True, text=True, check=False
            )
            if run.returncode:
                sys.exit(f"{run.stdout}{run.stderr}Building {package.name} failed.")
    print(f"Built {package.name}")


if __name__ == "__main__":
    repair_include_paths()
    with ThreadPoolExecutor() as pool:
        list(pool.map(build, [path for path in INTERFACES.iterdir() if path.is_dir()]))
