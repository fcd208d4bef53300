import csv
import json
import math
import re
import shutil
from dataclasses import replace

import pytest

from pf_localization.analysis.map_history import MAX_MAPS
from pf_localization.geometry.se2 import compose
from pf_localization.replay.run import replay
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

HOSTILE = "<img src=x onerror=alert(1)><!--<script>{{7*7}}"


class Rewritten:
    """A drive with other messages."""

    def __init__(self, drive, events):
        self._drive, self._events = drive, events

    def __getattr__(self, name):
        return getattr(self._drive, name)

    def __iter__(self):
        return self._events()


def with_other_localizer(drive):
    """Adds a map→odom that is never corrected."""

    def events():
        frozen = compose(drive.true_pose(0), (0.3, 0.0, 0.0))
        for topic, arrival, message in drive:
            yield topic, arrival, message
            if topic == "/odom":
                stamp = drive.stamp_ns(arrival)
                yield "/tf", arrival, messages.tf_message(stamp, frozen, "map", "odom")

    return Rewritten(drive, events)


def data_in(path):
    text = re.search(r'id="data"[^>]*>(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(text, parse_constant=pytest.fail)  # a browser refuses NaN


def report_for(drive, folder):
    record(drive, folder)
    options = {"initial_pose": drive.true_pose(0), "reference": folder / "reference.tum"}
    replay(folder / "bag", folder / "out", map_file=folder / "map.yaml", **options)
    return folder / "out/report.html"


def findings_in(path):
    """Each finding's time and place, by its words."""
    page = path.read_text(encoding="utf-8")
    words = re.findall(r'<strong>(.*?)</strong>.*?"text">(.*?)</span>', page[:100_000], re.S)
    return dict(zip(map(": ".join, words), data_in(path)["findings"], strict=True))


def finding(found, pattern):
    return next(
        (re.search(pattern, text), found[text]) for text in found if re.search(pattern, text)
    )


@pytest.fixture(scope="module")
def bad_run(tmp_path_factory):
    lidar = Lidar(topic=f"/</script>{HOSTILE}", frame=HOSTILE)
    errors = {"odometry_scale": 1.1, "odometry_turn_scale": 0.9, "odometry_noise": 0.003}
    scenario = Scenario(duration=90, kidnap_at=70, odometry_rate=20, lidars=(lidar,), **errors)
    drive = simulate("office", scenario)
    return drive, report_for(with_other_localizer(drive), tmp_path_factory.mktemp("bad") / HOSTILE)


def test_a_good_run_has_only_notes_also_among_people(tmp_path):
    drive = simulate("office", Scenario(duration=40, people=4, odometry_rate=20))
    found = findings_in(report_for(drive, tmp_path))
    assert {item["level"] for item in found.values()} <= {"note"}


def test_a_bad_run_says_what_happened_when_and_where(bad_run):
    drive, path = bad_run
    found = findings_in(path)
    _, lost = finding(found, "^Lost for")
    with (path.parent / "scans.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["state"] == "lost")
    assert (
        70 <= lost["time"] == pytest.approx(float(row["stamp"]) - drive.stamp_ns(0) / 1e9, abs=0.01)
    )
    assert math.dist(lost["place"][:2], (float(row["x"]), float(row["y"]))) < 0.5
    odometry, _ = finding(found, r"distances (.*)% too long.*turns (.*)% too small")
    assert float(odometry[1]) == pytest.approx(10, abs=1)
    assert float(odometry[2]) == pytest.approx(10, abs=2)
    fits, _ = finding(found, r"localizer disagrees.* (\d+)% on average, and ours (\d+)%")
    assert int(fits[1]) < 50 and int(fits[2]) > 85


def test_the_page_works_offline_in_a_browser_and_names_stay_text(bad_run):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    trouble, requests = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(bad_run[1].as_uri())
        page.wait_for_selector("body[data-ready]")

        def drawn(name):
            return page.evaluate(
                "name => document.getElementById('map').data.find(t => t.name == name).x", name
            )

        assert HOSTILE in page.inner_text("h1")
        assert f"/</script>{HOSTILE}" in page.inner_text(".details")
        assert page.locator("img").count() == 0
        page.locator("#slider").fill("100")
        page.evaluate("drawing")
        assert "tracking" in page.inner_text("#readout")
        assert drawn("robot") == pytest.approx([bad_run[0].true_pose(10.1)[0]], abs=0.2)
        assert len(drawn("scan")) > 100 and len(drawn("particles")) > 10
        assert drawn("the bag's localizer") and drawn("reference")
        page.get_by_text("Lost for").first.click()
        playwright.expect(page.locator("#readout")).to_contain_text("lost")
    assert trouble == []
    assert [url for url in requests if not url.startswith("data:")] == [bad_run[1].as_uri()]


def test_a_run_with_many_maps_and_bad_scans_keeps_the_maps_that_matter(tmp_path):
    drive = simulate("office", Scenario(duration=12, odometry_rate=10))

    def events():
        for topic, arrival, message in drive:
            if topic == "/scan" and (arrival < 0.1 or arrival > 10):  # as a mapper would send
                cells = drive.map.cells.copy()
                cells[0, 0] = round(arrival * 10) % 50
                yield "/map", arrival, messages.map_message(replace(drive.map, cells=cells))
            if topic == "/scan" and 3 < arrival < 4:
                message.ranges[:] = math.nan
            if topic == "/scan" and 5 < arrival < 6:
                message.angle_increment = math.nan
            yield topic, arrival, message

    record(Rewritten(drive, events), tmp_path)
    replay(tmp_path / "bag", tmp_path, initial_pose=drive.true_pose(0))
    data = data_in(tmp_path / "report.html")
    assert len(data["maps"]) == MAX_MAPS
    assert {data["samples"]["map"][0], data["samples"]["map"][-1]} <= {
        m["id"] for m in data["maps"]
    }
    _, dropped = finding(findings_in(tmp_path / "report.html"), "^10 scans dropped")
    assert dropped["time"] == pytest.approx(5, abs=0.1)
