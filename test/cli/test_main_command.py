import signal
import subprocess
import sys
import time
from pathlib import Path

from click.testing import CliRunner

from pf_localization.cli.main import main


def test_warm_up_names_the_folder_that_holds_the_cache():
    result = CliRunner().invoke(main, ["warm-up"], catch_exceptions=False)
    folder = Path(result.output.splitlines()[-1].removeprefix("They are cached under "))
    assert any(folder.rglob("*.distance_field.*.nbc"))


def test_sigterm_leaves_nothing_half_written(tmp_path):
    command = [sys.executable, "-c", "from pf_localization.cli.main import main; main()"]
    command += ["simulate", "--out", tmp_path, "--duration", "3600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(tmp_path.rglob("*.mcap")):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 1
    assert not any(tmp_path.iterdir())
