import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "library.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("index", range(3))
def test_each_example_prints_what_its_comment_says(index, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[index], {})
    assert capsys.readouterr().out.strip() == EXAMPLES[index].rpartition("# ")[2].strip()
