"""The files in config/, and the docs' table, against the one definition of the parameters."""

import pytest
import yaml

from pf_localization.parameter_file import read_parameter_file
from pf_localization.parameters import SPECS, Parameters
from tools.write_parameters import CONFIG, PAGE, config_text, page_text


def test_the_generated_files_are_current():
    stale = "run: .venv/bin/python tools/write_parameters.py"
    assert CONFIG.read_text(encoding="utf-8") == config_text(), stale
    assert PAGE.read_text(encoding="utf-8") == page_text(), stale


def test_the_default_file_holds_every_default():
    values = read_parameter_file(CONFIG, pytest.fail)
    assert values.keys() == SPECS.keys()
    assert Parameters().updated(values) == Parameters()


@pytest.mark.parametrize("path", sorted(CONFIG.parent.glob("*.yaml")), ids=lambda path: path.name)
def test_every_shipped_file_loads_without_a_warning(path):
    Parameters().updated(read_parameter_file(path, pytest.fail))


def test_rviz_needs_no_plugin_and_shows_only_documented_topics():
    manager = yaml.safe_load(CONFIG.with_name("localization.rviz").read_text())
    manager = manager["Visualization Manager"]
    page = PAGE.read_text(encoding="utf-8")
    for item in manager["Displays"] + manager["Tools"]:
        assert item["Class"].startswith("rviz_default_plugins/")
        assert "Topic" not in item or f"| `{item['Topic']['Value']}` |" in page
