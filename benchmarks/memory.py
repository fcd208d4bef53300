"""A process's peak memory. Linux only."""

from pathlib import Path


def peak_megabytes(pid: int | str = "self") -> float:
    """Not from getrusage, whose peak starts at the parent's."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
