import json
import os
import shutil
import sys
import time
import weakref
from functools import partial

import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from pf_localization.cli.main import main
from pf_localization.fleet import job
from pf_localization.fleet.workers import Workers, run_tasks
from pf_localization.replay.run import replay


@pytest.fixture(scope="module")
def scheduler():
    """The user's own cluster, on loopback."""
    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, **options) as own:
        yield own.scheduler_address


def run(site, out, *arguments):
    arguments = ["fleet", *arguments, "--map", site / "map.yaml", "--out", out]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read(path):
    return json.loads(path.read_text())


def test_each_bag_gets_the_files_of_a_replay_and_a_broken_one_fails_alone(site, tmp_path):
    bags = [site / "monday/bag", site / "broken.bag", site / "tuesday/bag"]
    result = run(site, tmp_path, *bags, bags[0], "--seed", 3, "--jobs", 1)
    assert result.exit_code == 1
    assert "[3/3]" in result.output
    entries = read(tmp_path / "fleet.json")["bags"]
    assert [entry["bag"] for entry in entries] == list(map(str, bags))
    assert [entry["status"] for entry in entries] == ["ok", "failed", "ok"]
    assert "is not an MCAP" in entries[1]["error"]
    for entry in entries[::2]:
        ours, alone = tmp_path / entry["out"], tmp_path / "alone"
        summary = replay(entry["bag"], alone, map_file=site / "map.yaml", seed=3)
        assert sorted(os.listdir(ours)) == sorted(os.listdir(alone))
        for name in ("trajectory.tum", "scans.csv"):
            assert (ours / name).read_bytes() == (alone / name).read_bytes()
        assert read(ours / "summary.json") | {"timing": summary["timing"]} == read(
            alone / "summary.json"
        )
        assert entry["out"] in (tmp_path / "fleet.html").read_text()


def test_a_second_run_does_only_what_is_missing_or_changed(site, tmp_path, scheduler):
    bags = [shutil.copytree(site / "monday/bag", tmp_path / robot / "bag") for robot in "abc"]

    def redone(*options):
        result = run(site, tmp_path, *bags, "--scheduler", scheduler, "--no-report", *options)
        assert result.exit_code == 0
        return len(bags) - read(tmp_path / "fleet.json")["reused"]

    assert redone() == 3
    assert redone() == 0
    (tmp_path / read(tmp_path / "fleet.json")["bags"][0]["out"] / "scans.csv").unlink()
    os.utime(bags[1] / "bag.mcap", (0, 0))
    assert redone() == 2
    assert redone("--seed", 1) == 3


def test_a_killed_worker_costs_a_retry(tmp_path, scheduler):
    def task(marker):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        marker.write_text("second attempt")

    def earlier_task():
        time.sleep(1.2)  # long enough for a wait to time out
        with (tmp_path / "runs").open("a") as file:
            file.write("ran ")

    tasks = {
        "ends before": earlier_task,
        "dies once": partial(task, tmp_path / "marker"),
        "has a bug": lambda: 1 / 0,
    }
    errors = run_tasks(tasks, Workers(scheduler=scheduler), progress=False)
    assert errors == {"has a bug": "ZeroDivisionError: division by zero"}
    assert (tmp_path / "marker").read_text() == "second attempt"
    assert (tmp_path / "runs").read_text() == "ran "


def test_nothing_of_a_bag_outlives_its_task(site, tmp_path):
    shared, _ = job.Job.checked(site / "map.yaml", {})
    analyses = weakref.WeakSet()
    options = {"report": False, "duration": 1, "finished": analyses.add}
    task = partial(shared.replay, str(site / "monday/bag"), tmp_path, **options)
    assert run_tasks({"monday": task}, None, progress=False) == {}
    assert not analyses


def test_a_process_prepares_the_map_once(site, tmp_path):
    shared, _ = job.Job.checked(site / "map.yaml", {})
    job._prepare.cache_clear()
    for day in ("monday", "tuesday"):
        shared.replay(str(site / day / "bag"), tmp_path, report=False, duration=1)
    assert job._prepare.cache_info()[:2] == (1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--jobs", 0], "at least 1"),
        (["--jobs", 2, "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["-p", "max_particles:=many"], "max_particles"),
    ],
)
def test_bad_options_are_refused_at_once(site, tmp_path, options, message):
    result = run(site, tmp_path, site / "monday/bag", *options)
    assert (result.exit_code, os.listdir(tmp_path)) == (1, [])
    assert message in result.output


def test_without_dask_it_gives_the_install_command(site, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[fleet]'" in run(site, tmp_path, site / "monday/bag").output
