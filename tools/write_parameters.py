"""Write config/default.yaml, and the table in docs/parameters.md, from parameters.py."""

import json
from pathlib import Path

from pf_localization.parameters import SPECS, Spec

ROOT = Path(__file__).resolve().parents[1]
CONFIG, PAGE = ROOT / "config/default.yaml", ROOT / "docs/parameters.md"
TABLE_HEAD = "| Name | Default | Allowed | Meaning |\n|---|---|---|---|\n"


def config_text() -> str:
    """A ROS parameter file with every default."""
    lines = ["# Every parameter at its default. Copy the lines that you want to change."]
    lines += ["/**:", "  ros__parameters:"]
    for spec in SPECS.values():
        choices = f" One of {', '.join(spec.choices)}." if spec.choices else ""
        lines += [f"    # {spec.help}{choices}", f"    {spec.name}: {json.dumps(spec.default)}"]
    return "\n".join(lines) + "\n"


def page_text() -> str:
    """The docs page, which ends with the table."""
    rows = [
        f"| `{spec.name}` | `{json.dumps(spec.default)}` | {_allowed(spec)} | {spec.help} |\n"
        for spec in SPECS.values()
    ]
    introduction = PAGE.read_text(encoding="utf-8").partition(TABLE_HEAD)[0]
    return introduction + TABLE_HEAD + "".join(rows)


def _allowed(spec: Spec) -> str:
    if spec.minimum is not None and spec.maximum is not None and spec.maximum < 1e8:
        return f"{spec.minimum:.10g} to {spec.maximum:.10g}"
    return ", ".join(f"`{choice}`" for choice in spec.choices)


if __name__ == "__main__":
    CONFIG.write_text(config_text(), encoding="utf-8")
    PAGE.write_text(page_text(), encoding="utf-8")
