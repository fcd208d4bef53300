"""Keeps compiled kernels on disk, in the folders that Numba chooses but in files of our own.

Numba's files miss an edit to a helper or a constant in another module, crash the process once a
power cut has damaged them, and raise when the disk is full.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from pf_localization.errors import LocalizationError

CHECKSUM_BYTES = 32

_folders: set[str] = set()  # that hold the kernels used so far
_failures: list[str] = []  # why a kernel could not be cached


def cache_of(function: Any, options: Mapping[str, Any]) -> Any:
    """The cache for a kernel that is compiled with these options."""
    try:
        return _Cache(function, options)
    except RuntimeError:
        _failures.append("no folder is writable")
        return NullCache()


def cache_folder() -> str:
    """The folder under which the kernels used so far are cached. Raises if one is not."""
    if _failures:
        raise LocalizationError(
            f"cannot cache the kernels, so each start compiles them: {_failures[0]}."
            " Make room, or set NUMBA_CACHE_DIR"
        )
    return os.path.commonpath(list(_folders))


class _Cache(FunctionCache):
    """A file for each signature and CPU: a checksum of the source and the code, then the code.

    A file that is stale, damaged or still being written fails the checksum, and is written anew.
    """

    def __init__(self, function: Any, options: Mapping[str, Any]) -> None:
        super().__init__(function)
        self._source = (function, options)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum != self._checksum(sig, code):
            return None
        _folders.add(self.cache_path)
        return self._impl.rebuild(target_context, pickle.loads(code))

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        path, code = self._path(sig, data.codegen), dumps(self._impl.reduce(data))
        try:
            path.unlink(missing_ok=True)  # it may be another user's
            path.write_bytes(self._checksum(sig, code) + code)
            _folders.add(self.cache_path)
        except OSError as error:
            _failures.append(f"{path.parent}: {error.strerror}")

    def _path(self, sig: Any, codegen: Any) -> Path:
        target = (sig, codegen.magic_tuple(), sys.version, numba.__version__, np.__version__)
        variant = hashlib.sha256(repr(target).encode()).hexdigest()[:16]
        function = self._py_func
        return Path(self.cache_path, f"{function.__module__}.{function.__name__}.{variant}.nbc")

    def _checksum(self, sig: Any, code: bytes) -> bytes:
        bounds_checks = os.environ.get("NUMBA_BOUNDSCHECK")
        source = list(_describe((self._source, sig, bounds_checks), (), set()))
        return hashlib.sha256(repr(source).encode() + code).digest()


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[object]:
    """All that Numba compiles in from `value`, down through the helpers and constants it names.

    Args:
        names: Those that the calling code uses, some of which may be a module's attributes.
        seen: What has been described already.
    """
    parts: Any = ()
    if hasattr(value, "py_func") and not isinstance(value, ModuleType):
        parts = (value.py_func, value.targetoptions)
    elif isinstance(value, FunctionType | ModuleType):
        if (value, names) in seen:
            return
        seen.add((value, names))
        if isinstance(value, ModuleType):
            parts = [vars(value)[name] for name in names if name in vars(value)]
        elif value.__module__.partition(".")[0] in ("numpy", "numba"):
            yield value.__name__
        else:
            names = _names(value.__code__)
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = (value.__code__, value.__defaults__, used, enclosed)
    elif isinstance(value, CodeType):
        parts = (value.co_code, value.co_names, value.co_varnames, value.co_consts)
    elif isinstance(value, numba.types.Type):  # an argument's: its name lacks a tuple's fields
        parts = (value.name, getattr(value, "instance_class", ()), getattr(value, "types", ()))
    elif isinstance(value, type):
        members = [getattr(value, key, ()) for key in ("_fields", "_field_defaults", "__members__")]
        parts = (repr(value), members)
    elif isinstance(value, np.ndarray):
        parts = (value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
    elif isinstance(value, Mapping):
        parts = sorted(value.items())
    elif isinstance(value, set | frozenset):
        parts = sorted(map(repr, value))
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", ())
        parts = value
    elif hasattr(value, "__wrapped__"):  # such as an intrinsic
        parts = (value.__wrapped__,)
    else:
        yield repr(value)
    for part in parts:
        yield from _describe(part, names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that the code uses, inner functions included."""
    inner = [_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return sum(inner, code.co_names)
