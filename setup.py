"""Builds the package for both pip and colcon (ament_python)."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "pf_localization"
# Resolved, because colcon's --symlink-install runs this file through a link.
REQUIREMENTS = Path(__file__).resolve().with_name("requirements.txt")


def shared_files(*folders: str) -> list[tuple[str, list[str]]]:
    """Every data file under `folders`, each to the same place in the package's share folder."""
    paths = sorted(path for folder in folders for path in glob(f"{folder}/**/*.*", recursive=True))
    return [
        (f"share/{NAME}/{Path(path).parent}", [path]) for path in paths if "__pycache__" not in path
    ]


setup(
    name=NAME,
    version="0.1.0",
    description="A 2D lidar particle-filter localizer for ROS 2 that replaces Nav2's AMCL",
    maintainer="Pflocalization maintainers",
    maintainer_email="maintainers@users.noreply.pflocalization.example",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed"],
        f"{NAME}.report": ["*.html", "*.css", "scripts/*.js"],
        f"{NAME}.fleet.page": ["*.html", "*.js", "*.css"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared_files("launch", "config", "gazebo", "resource"),
    ],
    install_requires=REQUIREMENTS.read_text().splitlines(),
    extras_require={
        "fleet": ["distributed>=2024.1"],
        "test": [f"{NAME}[fleet]", "pytest", "hypothesis", "playwright", "evo", "mcap"],
        "lint": ["ruff", "mypy", "types-PyYAML", "import-linter"],
    },
    entry_points={
        "console_scripts": [
            f"pf_localization_node = {NAME}.node.main:main",
            f"amcl = {NAME}.node.main:amcl",
            f"pf_simulator_node = {NAME}.bringup.simulator_node:main",
            f"pf_bag_tf_filter = {NAME}.bringup.bag_tf_filter:main",
            f"pf-localization = {NAME}.cli.main:main",
        ]
    },
    zip_safe=False,  # Numba caches its kernels beside their source
)
