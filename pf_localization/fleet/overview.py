"""What fleet.json holds: a few facts from each bag's summary, and the site's troubled places."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pf_localization.analysis.findings import NOTE, PROBLEM, WARNING, counted
from pf_localization.fleet.places import Places
from pf_localization.replay.outputs import SUMMARY

FORMAT_VERSION = 1
OK, FAILED = "ok", "failed"
_FACTS = ("duration_s", "scans", "tracking", "severity", "calibration")
_FINDING_KEYS = ("kind", "severity", "title", "count", "start_s")


def overview(
    out: Path, folders: Mapping[str, Path], errors: Mapping[str, str], map_file: str
) -> dict[str, Any]:
    """Reads one summary at a time. `folders` has each bag's, relative to `out`."""
    bags, places = [], Places()
    for index, (bag, folder) in enumerate(folders.items()):
        entry: dict[str, Any] = {"bag": bag, "out": folder.as_posix(), "status": FAILED}
        entry |= {"error": errors.get(bag), **dict.fromkeys(_FACTS), "findings": []}
        if bag not in errors:
            try:
                summary = json.loads((out / folder / SUMMARY).read_bytes())
            except OSError as error:
                entry["error"] = (
                    f"cannot read {error.filename}: {error.strerror}."
                    " The workers must share this computer's file system"
                )
            else:
                entry |= {"status": OK, **_facts(summary)}
                places.add(index, summary["findings"])
        bags.append(entry)
    return {
        "format_version": FORMAT_VERSION,
        "map": map_file,
        "bags": bags,
        "places": places.as_json(),
    }


def verdict(bag: Mapping[str, Any]) -> str:
    """One of "failed", "problem", "warning" and "ok"."""
    return str(bag["severity"] if bag["severity"] in (PROBLEM, WARNING) else bag["status"])


def describe(result: Mapping[str, Any]) -> str:
    counts = Counter(map(verdict, result["bags"]))
    words = {PROBLEM: "with a problem", WARNING: "with a warning", OK: "fine", FAILED: "failed"}
    parts = ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])
    reused = f" {result['reused']:,} had been done before." if result["reused"] else ""
    return f"{counted(len(result['bags']), 'bag')}: {parts}.{reused}"


def _facts(summary: Mapping[str, Any]) -> dict[str, Any]:
    findings = summary["findings"]
    return {
        "duration_s": summary["duration_s"],
        "scans": summary["scans"],
        "tracking": summary["states"]["tracking"] / summary["scans"],
        "severity": findings[0]["severity"] if findings else None,
        "findings": [
            {key: finding[key] for key in _FINDING_KEYS}
            for finding in findings
            if finding["severity"] != NOTE
        ],
        "calibration": summary["calibration"],
    }
