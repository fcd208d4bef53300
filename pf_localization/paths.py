"""Paths as users give them."""

import os
from pathlib import Path

from pf_localization.errors import LocalizationError


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with a leading `~` expanded, as a shell would have done without quotes."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise LocalizationError(f"{path!r} is not a path")
    expanded = Path(os.path.expanduser(path))
    first = "".join(expanded.parts[:1])
    if first.startswith("~") and not os.path.exists(first):
        raise LocalizationError(
            f"{path}: there is no user {first[1:]!r}; did you mean ~/{str(expanded)[1:]}?"
        )
    return expanded
