"""Putting fleet.html together: one file, with its data, script and style inside."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pf_localization.analysis.findings import PROBLEM, WARNING
from pf_localization.fleet.calibrations import Comparison, compare
from pf_localization.fleet.overview import FAILED, OK, verdict
from pf_localization.fleet.places import KINDS
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.replay.outputs import REPORT, SUMMARY
from pf_localization.report.map_picture import map_picture
from pf_localization.report.template import write_html

MAX_PLACES = 300  # of each kind on the map: those with the most bags
_VERDICTS = (FAILED, PROBLEM, WARNING, OK)


def write_page(
    path: Path, result: Mapping[str, Any], grid: OccupancyGrid, has_reports: bool
) -> None:
    """`result` is what fleet.json holds."""
    bags = result["bags"]
    comparisons = compare([bag["calibration"] for bag in bags])
    rows = _rows(bags, comparisons)
    places = {
        kind: [place for place in result["places"] if place["kind"] == kind] for kind in KINDS
    }
    write_html(
        path,
        "fleet/page/fleet.html",
        map=Path(result["map"]),
        rows=rows,
        link=REPORT if has_reports else SUMMARY,
        counts=Counter(map(verdict, bags)),
        seconds=sum(bag["duration_s"] or 0 for bag in bags),
        comparisons=comparisons,
        max_places=MAX_PLACES if max(map(len, places.values())) > MAX_PLACES else None,
        data={
            "picture": map_picture(grid),
            "troubles": [
                {"kind": kind, "name": KINDS[kind], "places": alike[:MAX_PLACES]}
                for kind, alike in places.items()
                if alike
            ],
        },
    )


def _rows(bags: Sequence[Mapping[str, Any]], comparisons: list[Comparison]) -> list[dict[str, Any]]:
    """The bags, those that most need attention first."""
    paths = [Path(bag["bag"]).absolute() for bag in bags]
    folder = os.path.commonpath([path.parent for path in paths])
    rows = [
        {
            **bag,
            "index": index,
            "name": paths[index].relative_to(folder),
            "verdict": verdict(bag),
            "unusual": [each for each in comparisons if index in each.unusual],
        }
        for index, bag in enumerate(bags)
    ]
    rows.sort(
        key=lambda row: (
            _VERDICTS.index(row["verdict"]),
            -len(row["unusual"]),
            row["tracking"] or 0,
        )
    )
    return rows
