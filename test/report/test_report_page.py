import json
import math
import re
import shutil

import pytest

from pf_localization.geometry.se2 import compose
from pf_localization.replay.run import replay
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

HOSTILE = "<img src=x onerror=alert(1)><!--<script>{{7*7}}"


class WithOtherLocalizer:
    """A drive whose bag also holds a map→odom that is never corrected."""

    def __init__(self, drive):
        self._drive = drive

    def __getattr__(self, name):
        return getattr(self._drive, name)

    def __iter__(self):
        frozen = compose(self.true_pose(0), (0.3, 0.0, 0.0))
        for topic, arrival, message in self._drive:
            yield topic, arrival, message
            if topic == "/odom":
                stamp = self.stamp_ns(arrival)
                yield "/tf", arrival, messages.tf_message(stamp, frozen, "map", "odom")


def report_for(drive, folder):
    record(drive, folder)
    options = {"initial_pose": drive.true_pose(0), "reference": folder / "reference.tum"}
    replay(folder / "bag", folder / "out", map_file=folder / "map.yaml", **options)
    return folder / "out/report.html"


def findings_in(path):
    """Each finding's time and place, by its words."""
    page = path.read_text(encoding="utf-8")
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page)[1])
    words = re.findall(r'<strong>(.*?)</strong>.*?"text">(.*?)</span>', page[:100_000], re.S)
    return dict(zip(map(": ".join, words), data["findings"], strict=True))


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
    return drive, report_for(WithOtherLocalizer(drive), tmp_path_factory.mktemp("bad") / HOSTILE)


def test_a_good_run_has_only_notes_also_among_people(tmp_path):
    drive = simulate("office", Scenario(duration=40, people=4, odometry_rate=20))
    found = findings_in(report_for(drive, tmp_path))
    assert {item["level"] for item in found.values()} == {"note"}


def test_a_bad_run_says_what_happened_when_and_where(bad_run):
    drive, path = bad_run
    found = findings_in(path)
    _, lost = finding(found, "^Lost for")
    assert lost["time"] == pytest.approx(70, abs=1.5)
    assert math.dist(lost["place"][:2], drive.true_pose(69.9)[:2]) < 1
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
        assert "tracking" in page.inner_text("#readout")
        assert drawn("robot") == pytest.approx([bad_run[0].true_pose(10.1)[0]], abs=0.2)
        assert len(drawn("scan")) > 100 and len(drawn("particles")) > 10
        assert drawn("the bag's localizer") and drawn("reference")
        page.get_by_text("Lost for").first.click()
        assert "lost" in page.inner_text("#readout")
    assert trouble == []
    assert [url for url in requests if not url.startswith("data:")] == [bad_run[1].as_uri()]
