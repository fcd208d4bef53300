"""Reading YAML as ROS's C parsers do: every scalar is text until its user gives it a type."""

from pathlib import Path

import yaml

from pf_localization.errors import LocalizationError

# A scalar's text, a list's items, or a mapping's (key, value) pairs with repeated keys kept.
YamlValue = str | list["YamlValue"] | tuple[tuple[str, "YamlValue"], ...]

MAX_NODES = 1_000_000  # aliases can blow a small file up, or make it endless
_TRUTH = dict.fromkeys(("true", "yes", "on", "y"), True) | dict.fromkeys(
    ("false", "no", "off", "n"), False
)


def read_yaml(path: Path) -> tuple[tuple[str, YamlValue], ...]:
    """The (key, value) pairs at the top of a file, in order.

    PyYAML's own typing would take `1e-3` for text and the frame `010` for the number 8.
    """
    budget = iter(range(MAX_NODES))

    def convert(node: yaml.Node) -> YamlValue:
        if next(budget, None) is None:
            raise RecursionError
        if isinstance(node, yaml.MappingNode):
            return tuple((str(convert(key)), convert(value)) for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        return str(node.value)

    try:
        with path.open("rb") as file:
            documents = [convert(node) for node in yaml.compose_all(file, yaml.CBaseLoader)]
    except OSError as error:
        raise LocalizationError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace(f'in "{path}", ', "at ").split())
        raise LocalizationError(f"{path} is not valid YAML: {problem}") from None
    except RecursionError:
        raise LocalizationError(f"{path} is nested too deeply") from None
    mappings = [document for document in documents if isinstance(document, tuple)]
    if not mappings:
        raise LocalizationError(f"{path} holds no 'key: value' lines")
    return tuple(pair for mapping in mappings for pair in mapping)


def as_boolean(text: str) -> bool | None:
    """What a YAML word for true or false means; None for any other text."""
    return _TRUTH.get(text.lower())
