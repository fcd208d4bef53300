// What is drawn on the map, as Plotly traces. A trace's `meta` names the layer that hides it.

import { clockTime } from "report/clock.js";
import {
  findings, frameAt, frames, lastTracked, mapFor, placed, reference, rivalName, samples, stateOf, states, viewpoint,
} from "report/data.js";
import { colour, xy } from "report/plotting.js";

const FIT_COLOURS = colour("fit-scale").split(/,\s*/);
const LEAP = 5; // m between two poses in a row, which no robot drove
const MAX_ARROWS = 30;
const ARROW_SPACING = 2.5; // m, at least
const FLAG_REACH = 30; // pixels
const OUTLINE = { color: "#fff", width: 1 };

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const compassAngle = (yaw) => 90 - (yaw * 180) / Math.PI;

const dots = (meta, points, marker, more = {}) =>
  ({ meta, mode: "markers", marker, hoverinfo: "skip", ...xy(points), ...more });

const labelled = (meta, points, text, marker) =>
  dots(meta, points, { line: OUTLINE, ...marker }, {
    mode: "markers+text", text, textposition: "top center",
    textfont: { color: colour("ink"), size: 12, shadow: "0 0 3px #fff, 0 0 3px #fff" },
  });

const arrowheads = (poses, color, size) =>
  ({ symbol: "arrow", angle: poses.map((pose) => compassAngle(pose[2])), color, size, opacity: 1, line: OUTLINE });

function line(meta, points, look) {
  const broken = points.flatMap((p, i) => (p && points[i - 1] && distance(p, points[i - 1]) > LEAP ? [null, p] : [p]));
  return { meta, mode: "lines", line: look, hoverinfo: "skip", ...xy(broken) };
}

// The unbroken stretches of tracking on a map, as lists of indices into `samples`.
export function tracks(map) {
  const found = [];
  let isBroken = true;
  samples.pose.forEach((pose, i) => {
    const state = states[samples.state[i]];
    if (state === "waiting") return;
    const isTracked = pose && state === "tracking" && mapFor(samples.map[i]) === map;
    if (isTracked && (isBroken || samples.run[i] !== samples.run[found.at(-1).at(-1)])) found.push([]);
    if (isTracked) found.at(-1).push(i);
    isBroken = !isTracked;
  });
  return found;
}

const steps = (track) => track.slice(1).map((to, k) => [track[k], to]);

// A line has one colour, so the path is one broken line for each band of fit.
function path(allTracks) {
  const bands = FIT_COLOURS.map(() => []);
  for (const [from, to] of allTracks.flatMap(steps)) {
    const band = bands[Math.min(Math.floor((samples.fit[to] / 100) * bands.length), bands.length - 1)];
    if (band.at(-1) !== from) band.push(null, from);
    band.push(to);
  }
  return bands.map((band, k) => ({
    meta: "path", mode: "lines", line: { color: FIT_COLOURS[k], width: 2.5 },
    ...xy(band.map((i) => samples.pose[i] ?? null)),
    customdata: band.map((i) => (i === null ? null : { time: samples.time[i] })),
    text: band.map((i) => (i === null ? "" : `${clockTime(samples.time[i])}, fit ${samples.fit[i]}%`)),
    hoverinfo: "text",
  }));
}

// These point the way that the robot went, which is not its heading when it reverses.
function directions(allTracks) {
  const legs = allTracks.flatMap(steps).map((step) => step.map((i) => samples.pose[i]));
  const spacing = Math.max(legs.reduce((sum, leg) => sum + distance(...leg), 0) / MAX_ARROWS, ARROW_SPACING);
  const arrows = [];
  let travelled = spacing / 2;
  for (const [from, to] of legs) {
    travelled += distance(from, to);
    if (travelled < spacing || distance(from, to) < 0.02) continue;
    arrows.push([to[0], to[1], Math.atan2(to[1] - from[1], to[0] - from[0])]);
    travelled = 0;
  }
  return dots("path", arrows, { ...arrowheads(arrows, colour("path"), 12), line: {} }, { name: "directions" });
}

function milestones(allTracks) {
  if (!allTracks.length) return [];
  const mark = (name, indices, symbol, color) =>
    ({ ...labelled("path", indices.map((i) => samples.pose[i]), name, { symbol, color, size: 11 }), name });
  return [
    mark("start", [allTracks[0][0]], "circle", colour("good")),
    { ...mark("recovered", allTracks.slice(1).map((track) => track[0]), "diamond", colour("accent")), textposition: "bottom right" },
    { ...mark("end", [allTracks.at(-1).at(-1)], "square", colour("ink")), textposition: "bottom center" },
  ];
}

const placesOn = (map) => findings
  .flatMap(({ severity, occurrences }, finding) =>
    occurrences.map((each, occurrence) => ({ ...each, severity, finding, occurrence })))
  .filter((each) => each.x !== null && mapFor(frames.map[frameAt(each.start_s)]) === map)
  .reverse(); // the gravest on top

// A ring wherever a finding came up.
function rings(map) {
  const places = placesOn(map);
  const marker = { color: places.map((each) => colour(each.severity)), symbol: "circle-open", size: 12, line: { width: 2 } };
  return dots("findings", places.map((each) => [each.x, each.y]), marker, {
    text: places.map((each) => `Finding ${each.finding + 1}, at ${clockTime(each.start_s)}`),
    customdata: places, hoverinfo: "text",
  });
}

// A finding's number, where it was worst. Each points its own way, as several may share a place.
export const flags = (map) => placesOn(map).filter((each) => !each.occurrence).map(({ x, y, severity, finding }) => ({
  x, y, finding, text: ` ${finding + 1} `, font: { color: "#fff", size: 11 }, bgcolor: colour(severity), captureevents: true,
  ax: FLAG_REACH * Math.sin(0.8 + 2.4 * finding), ay: -FLAG_REACH * Math.cos(0.8 + 2.4 * finding),
  arrowcolor: colour(severity), arrowhead: 0, arrowwidth: 1.5, standoff: 6,
}));

// What stays as time passes.
export function fixedLayers(map) {
  const allTracks = tracks(map);
  const otherPath = samples.otherPose.map((pose, i) => (mapFor(samples.map[i]) === map ? pose : null));
  return [
    line("reference", reference ?? [], { color: colour("reference"), width: 5 }),
    line("other", otherPath, { color: colour("other"), width: 1.5 }),
    dots("new", map.new, { color: colour("new"), symbol: "square", size: 5 }),
    dots("gone", map.gone, { color: colour("gone"), symbol: "x", size: 5 }),
    dots("glass", map.glass, { color: colour("glass"), symbol: "square", size: 5 }),
    ...path(allTracks),
    directions(allTracks),
    ...milestones(allTracks),
    rings(map),
  ];
}

// What belongs to one frame. `rival` is the hypothesis to draw the scan at, if one was chosen.
export function momentLayers(frame, rival) {
  const from = viewpoint(frame, rival);
  const isGuess = stateOf(frame) !== "tracking";
  const [ours, other] = [frames.pose[frame], frames.otherPose[frame]].map((pose) => (pose ? [pose] : []));
  const last = ours.length ? -1 : lastTracked(frame);
  const left = frames.map[last] === frames.map[frame] ? [frames.pose[last]] : [];
  const rivals = frames.rivals[frame].map((each) => each.pose);
  const names = frames.rivals[frame].map((each, k) => rivalName(k) + (each.percent < 10 ? "" : ` ${each.percent.toFixed(0)}%`));
  return [
    dots("scan", from ? placed(frames.points[frame], from) : [], { color: colour(isGuess ? "guess" : "scan"), size: 3.5 }),
    { ...labelled("last", left, "last pose", arrowheads(left, colour("note"), 18)), textposition: "bottom left" },
    labelled("rivals", rivals, names, arrowheads(rivals, colour("guess"), 15)),
    dots("other", other, arrowheads(other, colour("other"), 15)),
    dots("robot", ours, arrowheads(ours, colour(isGuess ? "lost" : "ink"), 18)),
    dots("particles", placed(frames.particles[frame], frames.anchor[frame]), { color: colour("accent"), size: 3.5, opacity: 0.6 }),
  ];
}
