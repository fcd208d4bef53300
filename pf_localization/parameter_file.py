"""Parameter values from text: a ROS 2 parameter file, or `name:=value` on the command line."""

from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pf_localization.errors import LocalizationError
from pf_localization.parameters import SPECS, Value, unknown_name_message
from pf_localization.paths import user_path
from pf_localization.yaml_file import YamlValue, as_boolean, read_yaml

Section = dict[str, YamlValue]

NODE_NAMES = ("amcl", "pf_localization")  # where a file has both, the later one wins
_MARKER = "ros__parameters"
_OWNED_BY_ROS = ("use_sim_time", "qos_overrides.*", "start_type_description_service")


def read_parameter_file(path: str | Path, warn: Callable[[str], None]) -> dict[str, Value]:
    """The localizer's values in a file that may also serve other nodes, by their ROS names.

    A node's own section wins over a wildcard's. Unknown names are left out, with a warning.
    """
    path = user_path(path)
    sections = _sections(read_yaml(path), path)
    wildcards = [node for node in sections if _is_wildcard(node)]
    named = [[node for node in sections if _last_name(node) == name] for name in NODE_NAMES]
    if not wildcards and not any(named):
        raise LocalizationError(
            f"{path} has no section for {' or '.join(NODE_NAMES)}, only for {', '.join(sections)}"
        )

    values: dict[str, Value] = {}
    for nodes in (wildcards, *named):
        if len(namespaces := {node for node in nodes if _namespace(node)}) > 1 and any(
            sections[node] != sections[min(namespaces)] for node in namespaces
        ):
            raise LocalizationError(
                f"{path} has different values for {' and '.join(sorted(namespaces))};"
                " keep the section of one robot"
            )
        for node in sorted(nodes, key=lambda node: bool(_namespace(node))):
            shared_with_others = node in wildcards and len(sections) > len(wildcards)
            for name, text in sections[node].items():
                if name in SPECS:
                    values[name] = _typed(name, text, f"{path}: ")
                elif name.startswith("ros_"):
                    raise LocalizationError(f"{path}: write {name.split('.')[0]} as {_MARKER}")
                elif not shared_with_others and not _is_owned_by_ros(name):
                    warn(f"{path}: {unknown_name_message(name)}")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Value]:
    """Values from `name:=value` texts. An unknown name is an error."""
    values: dict[str, Value] = {}
    for assignment in assignments:
        name, separator, text = (part.strip() for part in assignment.partition(":="))
        if not separator:
            raise LocalizationError(f"write the parameter {assignment!r} as NAME:=VALUE")
        if name in SPECS:
            values[name] = _typed(name, text.strip("'\""))
        elif not _is_owned_by_ros(name):
            raise LocalizationError(unknown_name_message(name))
    return values


def _sections(top: YamlValue, path: Path) -> dict[str, Section]:
    """Each node's parameters with dotted names, by the node's full name."""
    sections: dict[str, Section] = {}
    leaves = [(keys, value) for keys, value in _leaves(top, ()) if keys]
    has_marker = any(_MARKER in keys for keys, _ in leaves)
    for keys, value in leaves:
        is_ours = _last_name(keys[0]) in NODE_NAMES or _is_wildcard(keys[0])
        if _MARKER in keys:
            split = keys.index(_MARKER)
            node, name = keys[:split], keys[split + 1 :]
        elif has_marker and (keys[0] in SPECS or (is_ours and keys[-1] in SPECS)):
            raise LocalizationError(f"{path}: {keys[-1]} must be indented under {_MARKER}")
        elif is_ours or has_marker:
            node, name = keys[:1], keys[1:]
        else:  # a plain list of values, as in ROS 1
            node, name = (), keys
        full_name = "/".join(part.strip("/") for part in node) or "**"
        section = sections.setdefault(full_name, {})
        if name:
            section[".".join(name)] = value
    return sections


def _leaves(value: YamlValue, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], YamlValue]]:
    if not isinstance(value, tuple):
        yield keys, value
        return
    # What a merge key brings in comes first, so that the mapping's own entries override it.
    for key, child in sorted(value, key=lambda pair: pair[0] != "<<"):
        yield from _leaves(child, keys if key == "<<" else (*keys, key))


def _last_name(node: str) -> str:
    return node.rpartition("/")[2]


def _namespace(node: str) -> str:
    return node.rpartition("/")[0].strip("*/")


def _is_wildcard(node: str) -> bool:
    return _last_name(node) in ("*", "**")


def _is_owned_by_ros(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _OWNED_BY_ROS)


def _typed(name: str, text: YamlValue, source: str = "") -> Value:
    """The text as the type that the parameter has. `Parameters` checks its range."""
    kind = type(SPECS[name].default)
    if kind is str:
        return ",".join(map(str, text)) if isinstance(text, list) else str(text)
    if kind is bool:
        if (truth := as_boolean(str(text))) is not None:
            return truth
        raise LocalizationError(f"{source}{name} must be true or false, not {text!r}")
    try:
        number = float(str(text).lower().replace(".inf", "inf"))
    except ValueError:
        raise LocalizationError(f"{source}{name} must be a number, not {text!r}") from None
    if kind is float:
        return number
    if not number.is_integer():
        raise LocalizationError(f"{source}{name} must be a whole number, not {text!r}")
    return int(str(text)) if str(text).isdecimal() else int(number)  # a seed keeps every digit
