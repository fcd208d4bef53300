// Ties the parts of the page together.

import { findings, frameAt, frames, viewpoint } from "report/data.js";
import * as mapView from "report/map_view.js";
import * as player from "report/player.js";
import * as readout from "report/readout.js";
import * as timeline from "report/timeline.js";

const byId = (id) => document.getElementById(id);
const items = [...document.querySelectorAll(".finding")];

function showFrame(frame, rival = null) {
  readout.showFrame(frame, rival);
  return Promise.all([mapView.showFrame(frame, rival), timeline.showTime(frames.time[frame])]);
}

function highlight(finding) {
  items.forEach((item, index) => item.classList.toggle("chosen", index === finding));
}

function goToFinding(finding, occurrence) {
  const { start_s: start, end_s: end, x, y } = findings[finding].occurrences[occurrence];
  highlight(finding);
  timeline.showSpan(start, end);
  player.seek(start);
  if (x === null) mapView.showDrive();
  else mapView.lookAt([x, y]);
  items[finding].scrollIntoView({ block: "nearest" });
  byId("place").scrollIntoView({ block: "nearest" });
}

async function goToLink() {
  const time = player.linkedTime();
  if (time === null) return;
  await player.seek(time);
  timeline.showSpan(frames.time[player.frame], frames.time[player.frame]);
  if (viewpoint(player.frame)) await mapView.lookAt(viewpoint(player.frame));
}

function reset() {
  highlight(null);
  mapView.showDrive();
  timeline.showAll();
}

const handlers = {
  onFrame: showFrame,
  onRival: (rival) => showFrame(player.frame, rival),
  onTime: player.seek,
  onFinding: goToFinding,
  onReset: reset,
};

player.connect(handlers);
await timeline.draw();
const worst = findings.find((finding) => finding.severity === "problem");
await player.show(worst ? frameAt(worst.occurrences[0].start_s) : frames.time.length - 1);
await mapView.showDrive();
await goToLink();

for (const part of [mapView, timeline, readout]) part.connect(handlers);
items.forEach((item, finding) => item.addEventListener("click", ({ target }) => {
  if (getSelection().isCollapsed) goToFinding(finding, Number(target.dataset.occurrence ?? 0));
}));
byId("reset").addEventListener("click", reset);
byId("whole").addEventListener("click", mapView.showWholeMap);
byId("zoom-in").addEventListener("click", () => mapView.zoom(2));
byId("zoom-out").addEventListener("click", () => mapView.zoom(0.5));
addEventListener("hashchange", goToLink);
document.body.dataset.ready = "true";
