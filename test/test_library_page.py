import re
from pathlib import Path

import pytest

import pf_localization

PAGE = (Path(__file__).parents[1] / "docs" / "library.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("index", range(4))
def test_each_example_prints_what_its_comment_says(index, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[index], {})
    assert capsys.readouterr().out.strip() == EXAMPLES[index].rpartition("# ")[2].strip()


def test_the_example_of_a_sensor_model_is_short_and_rests_on_that_model(capsys):
    (example,) = (each for each in EXAMPLES if "sensor_model=" in each)
    assert len(example.splitlines()) < 30
    exec(example.replace("[x + cos", "[x + 0.1 + cos"), {})  # a model that is 10 cm off
    assert "False" in capsys.readouterr().out


@pytest.mark.parametrize(
    "path",
    [
        "errors.LocalizationError",
        "localizer.localizer.Localizer",
        "maps.grid.OccupancyGrid",
        "maps.map_file.load_map",
        "models.scan.Scan",
        "parameters.Parameters",
    ],
)
def test_names_stay_in_the_modules_that_the_first_release_showed(path):
    module, _, name = path.rpartition(".")
    assert getattr(pf_localization, name).__module__ == f"pf_localization.{module}"
