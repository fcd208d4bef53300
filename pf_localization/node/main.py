"""The executables `pf_localization_node` and `amcl`: one node under two names."""

import os
import sys

from pf_localization.errors import LocalizationError
from pf_localization.node.ros.process import ros_process


def main() -> None:
    """Run the node, which configures and activates itself."""
    _run("pf_localization", managed=False)


def amcl() -> None:
    """Run the node in AMCL's place, waiting for Nav2's lifecycle manager."""
    _run("amcl", managed=True)


def _run(name: str, managed: bool) -> None:
    # Our matrices are tiny: BLAS's thread pool would only spin. This must precede NumPy's import.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Numba loads these wherever they are installed, which takes 18 MB. No kernel needs them.
    for unused in ("scipy", "coverage"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    try:
        with ros_process() as running:
            from pf_localization.node.lifecycle import LocalizationNode

            node = LocalizationNode(name)
            try:
                if (not managed or node.settings.autostart_node) and not node.start():
                    sys.exit(1)
                while running():
                    node.tick()
            finally:
                node.destroy_node()
    except LocalizationError as error:
        sys.exit(f"Error: {error}")
