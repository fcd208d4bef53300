import json
import math
from pathlib import Path

import numpy as np
import pytest

from pf_localization.analysis.findings import Finding, Occurrence
from pf_localization.fleet.calibrations import compare
from pf_localization.fleet.overview import overview
from pf_localization.fleet.page.render import write_page
from pf_localization.simulator.floor_plans import warehouse
from pf_localization.simulator.world import draw_map

BAGS, BENT, LOST, BROKEN = 1000, 417, range(100, 1000, 30), 5
MARKUP = "<img src=x onerror=alert(1)></script>"


def calibration(rng, yaw=math.pi):
    mounting = rng.normal((-0.3, 0, yaw), 0.002)
    mounting[2] = math.remainder(mounting[2], math.tau)
    lidar = {"clock_offset_s": rng.normal(0, 0.003), "mounting": mounting.tolist()}
    odometry = {"scale": rng.normal(1, 0.003), "turn_scale": None, "veer_rad_per_m": 0.0}
    return {"lidars": {MARKUP: lidar}, "odometry": odometry}


def summary(index, rng):
    findings = []
    if index in LOST:  # twice, at one spot
        places = [Occurrence(3, 5, *rng.uniform((15.8, 9.8), (16.2, 10.2))) for _ in range(2)]
        findings.append(Finding("lost", "problem", "Lost for 2.0 s", "", "", places, 2))
    if index % 2:
        places = [Occurrence(3, 5, *rng.uniform(0, (10, 24))) for _ in range(20)]
        findings.append(Finding("map_changed", "warning", MARKUP, "", "", places, 20))
    return {
        "duration_s": 100.0 + index,
        "scans": 1000,
        "states": {"tracking": 1000 - index // 10 * (index in LOST)},
        "findings": [finding.as_json() for finding in findings],
        "calibration": calibration(rng, math.pi + 0.03 * (index == BENT)),
    }


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out, rng = tmp_path_factory.mktemp("fleet"), np.random.default_rng(0)
    names = [f"logs/robot_{index}/bag" for index in range(BAGS)]
    names[BROKEN] = f"logs/{MARKUP}"
    folders = {name: Path(str(index)) for index, name in enumerate(names)}
    for index, folder in enumerate(folders.values()):
        (out / folder).mkdir()
        (out / folder / "summary.json").write_text(json.dumps(summary(index, rng)))
    result = overview(out, folders, {names[BROKEN]: MARKUP}, "site.yaml")
    (out / "fleet.json").write_text(json.dumps(result))
    write_page(out / "fleet.html", result, draw_map(warehouse()), has_reports=True)
    return out


def shown(page, table="bags"):
    script = "rows => rows.map(row => Number(row.dataset.bag))"
    return page.eval_on_selector_all(f"#{table} tbody tr:not([hidden])", script)


def test_a_place_counts_each_bag_once(out):
    places = json.loads((out / "fleet.json").read_text())["places"]
    (lost,) = (place for place in places if place["kind"] == "lost")
    assert lost["bags"] == list(LOST)
    assert math.dist((lost["x"], lost["y"]), (16, 10)) < 0.3


def test_the_bent_bracket_stands_out_among_three():
    rng = np.random.default_rng(1)
    found = compare([calibration(rng), None, calibration(rng, math.pi + 0.03), calibration(rng)])
    assert [(each.quantity.name, each.unusual) for each in found if each.unusual] == [("yaw", {2})]


def test_the_page_leads_to_the_bags_that_need_attention(out, open_page, screen):
    page = open_page(out / "fleet.html", screen)
    assert page.evaluate("document.documentElement.scrollWidth") <= screen[0]
    assert shown(page)[:3] == [BROKEN, LOST[-1], LOST[-2]]
    assert MARKUP in page.inner_text(f"#bags [data-bag='{BROKEN}']")
    assert page.get_attribute("#bags [data-bag='7'] a", "href") == "7/report.html"
    assert shown(page, "calibration")[0] == BENT
    assert page.locator("td.unusual").count() == 1

    page.click("#bags th:has-text('Tracking') button")
    assert (shown(page)[0], shown(page)[-1]) == (LOST[-1], BROKEN)
    page.fill("#filter", "ROBOT_13 lost")
    assert shown(page) == shown(page, "calibration") == [130]
    page.fill("#filter", "")

    page.locator("#map .trace").last.locator(".point").click(force=True)
    assert sorted(shown(page)) == list(LOST)
    page.click("#chosen")
    assert len(shown(page)) == BAGS
