// Draws the map and the timeline from the page's data, and ties both to the slider.
// Plotly reads markup in labels, so no name from the bag is ever passed to it.
"use strict";

const byId = (id) => document.getElementById(id);
const { states, maps, samples, frames, findings, reference } = JSON.parse(byId("data").textContent);
const style = getComputedStyle(document.body);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const STATE_COLOURS = { tracking: "#2fa37c", waiting: "#aab3c0", searching: "#eda52f", lost: "#d63848" };
const FIT_COLOURS = ["#b3202f", "#d6452f", "#ec7c30", "#e9b030", "#9dbb4a", "#3fa97f", "#17838f"];
const OTHER = "#9a55c7";
const FONT = { family: style.fontFamily, size: 12, color: colour("muted") };
const CONFIG = { responsive: true, displayModeBar: false, showTips: false };

const some = (column) => column.some((value) => value !== null);
const xy = (points) => ({ x: points.map((p) => p && p[0]), y: points.map((p) => p && p[1]) });
// A map that the report did not keep is shown by the next one that it did.
const mapFor = (id) => maps.find((map) => map.id === id) ?? maps.find((map) => map.id > id) ?? maps.at(-1);
const frameAt = (time) => frames.time.reduce(
  (best, t, i) => (Math.abs(t - time) < Math.abs(frames.time[best] - time) ? i : best), 0);

// Flat centimetres in the frame of a pose, as metres in the map frame.
function placed(flat, [x, y, yaw = 0]) {
  const [cos, sin, points] = [Math.cos(yaw) / 100, Math.sin(yaw) / 100, []];
  for (let i = 0; i < flat.length; i += 2) {
    points.push([x + cos * flat[i] - sin * flat[i + 1], y + sin * flat[i] + cos * flat[i + 1]]);
  }
  return points;
}

// ---- The map ----

const dots = (name, marker, points = []) =>
  ({ name, mode: "markers", marker, hoverinfo: "skip", ...xy(points) });

// A line has one colour, so the path is one broken line for each band of fit.
function pathTraces(map) {
  const bands = FIT_COLOURS.map(() => []);
  samples.pose.forEach((pose, i) => {
    const before = samples.pose[i - 1];
    if (!pose || !before || mapFor(samples.map[i]) !== map) return;
    if (states[samples.state[i - 1]] === "lost" && samples.state[i] !== samples.state[i - 1]) return;
    const band = bands[Math.min(Math.floor((samples.fit[i] / 100) * bands.length), bands.length - 1)];
    if (band.at(-1)?.[2] !== i - 1) band.push(null, [before[0], before[1], i - 1]);
    band.push([pose[0], pose[1], i]);
  });
  return bands.map((band, i) => ({
    ...xy(band), mode: "lines", line: { color: FIT_COLOURS[i], width: 2.5 }, showlegend: false,
    customdata: band.map((p) => p && [samples.time[p[2]], samples.fit[p[2]]]),
    hovertemplate: "%{customdata[0]:.1f} s, fit %{customdata[1]:.0f}%<extra></extra>",
  }));
}

const brokenAtLeaps = (points) => points.flatMap((p, i) =>
  (i && Math.hypot(p[0] - points[i - 1][0], p[1] - points[i - 1][1]) > 5 ? [null, p] : [p]));

function fixedTraces(map) {
  const line = (name, points, look) => ({ name, mode: "lines", line: look, hoverinfo: "skip", ...points });
  const otherPath = samples.otherPose.map((pose, i) => (mapFor(samples.map[i]) === map ? pose : null));
  const steps = FIT_COLOURS.flatMap((c, i, all) => [[i / all.length, c], [(i + 1) / all.length, c]]);
  const colorbar = { title: { text: "fit" }, ticksuffix: "%", thickness: 10, len: 0.6, outlinewidth: 0, xpad: 8 };
  return [
    reference && line("reference", xy(brokenAtLeaps(reference)), { color: "#aab3c0", width: 5 }),
    some(otherPath) && line("the bag's localizer", xy(otherPath), { color: OTHER, width: 1.5 }),
    map.new.length && dots("not on the map", { color: "#f08c00", symbol: "square", size: 5 }, map.new),
    map.gone.length && dots("no longer there", { color: "#00a8c6", symbol: "x", size: 5 }, map.gone),
    ...pathTraces(map),
    { ...dots("", { color: [0], cmin: 0, cmax: 100, colorscale: steps, colorbar }, [null]), showlegend: false },
  ].filter(Boolean);
}

function findingTrace(map) {
  const here = findings
    .map((finding, index) => ({ ...finding, index }))
    .filter((finding) => finding.place && mapFor(frames.map[frameAt(finding.time)]) === map)
    .reverse(); // the gravest on top
  return {
    ...xy(here.map((finding) => finding.place)), mode: "markers+text", showlegend: false,
    text: here.map((finding) => finding.index + 1), textfont: { color: "#fff", size: 10 },
    marker: { color: here.map((finding) => colour(finding.level)), size: 18, line: { color: "#fff", width: 1 } },
    meta: "findings", hoverinfo: "none",
  };
}

function momentTraces(i) {
  const pose = frames.pose[i];
  const arrows = (name, poses, color) => {
    const angle = poses.map((p) => 90 - (p[2] * 180) / Math.PI);
    const marker = { color, angle, size: 17, symbol: "arrow", line: { color: "#fff", width: 1 } };
    return { ...dots(name, marker, poses), showlegend: false };
  };
  const scanFrom = pose ?? frames.candidates[i][0]; // while searching, the best guess
  return [
    dots("scan", { color: "#e8327c", size: 3.5 }, scanFrom ? placed(frames.points[i], scanFrom) : []),
    arrows("candidates", pose ? [] : frames.candidates[i], STATE_COLOURS.searching),
    arrows("other robot", frames.otherPose[i] ? [frames.otherPose[i]] : [], OTHER),
    arrows("robot", pose ? [pose] : [], colour("ink")),
    dots("particles", { color: colour("accent"), size: 3.5, opacity: 0.6 }, placed(frames.particles[i], frames.anchor[i])),
  ];
}

const axis = { showgrid: false, zeroline: false, ticksuffix: " m", ticks: "outside", ticklen: 3, tickcolor: colour("line") };
const mapLayout = {
  font: FONT, margin: { l: 56, r: 8, t: 38, b: 26 }, plot_bgcolor: "#e4e8ee", dragmode: "pan",
  hovermode: "closest", xaxis: { ...axis }, yaxis: { ...axis, scaleanchor: "x" },
  legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", itemsizing: "constant" },
};
let shown = {};

function drawMap(i) {
  const map = mapFor(frames.map[i]);
  if (map !== shown.map) {
    shown = { map, fixed: [...fixedTraces(map), findingTrace(map)] };
    mapLayout.images = [{ ...map.picture, xref: "x", yref: "y", sizing: "stretch", layer: "below" }];
    [mapLayout.xaxis.range, mapLayout.yaxis.range] = viewAround(pathBounds(map), 3.5);
  }
  return Plotly.react("map", [...shown.fixed, ...momentTraces(i)], mapLayout, { ...CONFIG, scrollZoom: true });
}

// Close up, cells should be crisp. From afar, that would drop thin walls.
function chooseSmoothing() {
  const [low, high] = byId("map").layout.xaxis.range;
  byId("map").classList.toggle("magnified", (high - low) / byId("map").clientWidth < shown.map.picture.pixel / 2);
}

const mapBounds = ({ picture: p }) => [[p.x, p.x + p.sizex], [p.y - p.sizey, p.y]];

function pathBounds(map) {
  const poses = samples.pose.filter((pose, i) => pose && mapFor(samples.map[i]) === map);
  const along = (k) => [Math.min, Math.max].map((pick) => pick(...poses.map((pose) => pose[k])));
  return poses.length ? [along(0), along(1)] : mapBounds(map);
}

// Ranges of the plot's own shape, because Plotly would crop to keep the scales equal.
function viewAround(bounds, margin) {
  const pixels = [byId("map").clientWidth - 130, byId("map").clientHeight - 64];
  const scale = Math.max(...bounds.map(([low, high], k) => (high - low + 2 * margin) / pixels[k]));
  return bounds.map(([low, high], k) => [-1, 1].map((side) => (low + high + side * scale * pixels[k]) / 2));
}

function lookAt(bounds, margin) {
  const [x, y] = viewAround(bounds, margin);
  return Plotly.relayout("map", { "xaxis.range": x, "yaxis.range": y });
}

// ---- The timeline ----

function stateTraces() {
  return states.map((state, index) => {
    const outline = [];
    for (let i = 0, start = 0; i < samples.time.length; i++) {
      if (samples.state[i + 1] === samples.state[i]) continue;
      const [from, to] = [samples.time[start], samples.time[i + 1] ?? samples.time[i]];
      if (samples.state[i] === index) outline.push([from, 0], [to, 0], [to, 1], [from, 1], [from, 0], null);
      start = i + 1;
    }
    const color = STATE_COLOURS[state];
    return { ...xy(outline), name: state, mode: "lines", fill: "toself", fillcolor: color, line: { color, width: 1 }, hoverinfo: "skip" };
  });
}

function drawTimeline() {
  const curve = (y, unit, more = {}) => ({
    x: samples.time, y, mode: "lines", line: { color: colour("accent"), width: 1.2 }, showlegend: false,
    hovertemplate: `%{y}${unit}<extra></extra>`, ...more,
  });
  const otherFit = curve(frames.otherFit, "%", {
    x: frames.time, name: "fit of the bag's localizer", showlegend: true, line: { color: OTHER, width: 1.2 },
  });
  // Joined across scans that the reference skips, but not across those without a pose.
  const scored = samples.time.map((_, i) => i).filter((i) => samples.error[i] !== null || !samples.pose[i]);
  const errorCurve = curve(scored.map((i) => samples.error[i]), " cm", { x: scored.map((i) => samples.time[i]) });
  const log = { type: "log", dtick: 1 };
  const rows = [
    ["State", stateTraces(), { showticklabels: false, showgrid: false, range: [0, 1] }],
    ["Fit<br>%", [curve(samples.fit, "%"), ...(some(frames.otherFit) ? [otherFit] : [])], { range: [0, 104], dtick: 50 }],
    ["Error<br>cm", [errorCurve], Math.max(...samples.error) > 50 ? { ...log, dtick: 2 } : {}],
    ["Position σ<br>cm", [curve(samples.sigma, " cm")]],
    ["Heading σ<br>degrees", [curve(samples.sigmaYaw, "°")]],
    ["ESS", [curve(samples.ess, " particles")]],
    ["Update<br>ms", [curve(samples.update, " ms")], log],
  ].filter(([, curves]) => curves.some((trace) => some(trace.y)));

  const [STATE_ROW, ROW, GAP] = [22, 66, 16]; // pixels
  const total = STATE_ROW + (rows.length - 1) * (ROW + GAP);
  const layout = {
    font: FONT, height: total + 60, margin: { l: 132, r: 20, t: 30, b: 30 }, annotations: [],
    hovermode: "x", hoversubplots: "axis", legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
    xaxis: { anchor: `y${rows.length}`, ticksuffix: " s", gridcolor: "#edf0f5", zeroline: false, exponentformat: "none", range: [samples.time[0], samples.time.at(-1)] },
    shapes: [{ type: "line", yref: "paper", y0: 0, y1: 1, x0: 0, x1: 0, line: { color: colour("ink"), width: 1 } }],
  };
  const traces = rows.flatMap(([label, curves, look], row) => {
    const bottom = 1 - (STATE_ROW + row * (ROW + GAP)) / total;
    const domain = [Math.max(bottom, 0), Math.min(bottom + (row ? ROW : STATE_ROW) / total, 1)];
    const suffix = row ? row + 1 : "";
    layout[`yaxis${suffix}`] = { domain, fixedrange: true, rangemode: "tozero", nticks: 4, gridcolor: "#edf0f5", zerolinecolor: colour("line"), ...look };
    layout.annotations.push({
      text: label, xref: "paper", yref: "paper", x: 0, xshift: -118, y: (domain[0] + domain[1]) / 2,
      xanchor: "left", yanchor: "middle", align: "left", showarrow: false, font: { color: colour("ink") },
    });
    return curves.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  byId("timeline").style.height = `${layout.height}px`;
  return Plotly.newPlot("timeline", traces, layout, CONFIG);
}

// ---- The slider ----

let drawing = null;

// Moves made while a frame is being drawn skip to the latest.
function show(i) {
  byId("slider").value = i;
  drawing ??= (async () => {
    for (let drawn = null; drawn !== byId("slider").value;) {
      drawn = byId("slider").value;
      await drawFrame(Number(drawn));
    }
    drawing = null;
  })();
  return drawing;
}

function drawFrame(i) {
  const [time, pose, fit] = [frames.time[i], frames.pose[i], frames.fit[i]];
  byId("readout").textContent = [
    `${time.toFixed(1)} s`,
    states[frames.state[i]],
    pose && `x ${pose[0].toFixed(2)} m, y ${pose[1].toFixed(2)} m, yaw ${((pose[2] * 180) / Math.PI).toFixed(0)}°`,
    fit !== null && `fit ${fit.toFixed(0)}%`,
    frames.otherFit[i] !== null && `the bag's localizer ${frames.otherFit[i].toFixed(0)}%`,
  ].filter(Boolean).join("  ·  ");
  return Promise.all([drawMap(i), Plotly.relayout("timeline", { "shapes[0].x0": time, "shapes[0].x1": time })]);
}

async function choose(index) {
  const { time, place } = findings[index];
  buttons.forEach((button, i) => button.classList.toggle("chosen", i === index));
  buttons[index].scrollIntoView({ block: "nearest" });
  await show(frameAt(time));
  if (place) await lookAt([[place[0], place[0]], [place[1], place[1]]], 7);
}

let player = null;

function togglePlay() {
  const next = () => Number(byId("slider").value) + 1;
  if (player) {
    clearInterval(player);
    player = null;
  } else {
    if (next() === frames.time.length) show(0);
    player = setInterval(() => (next() < frames.time.length ? show(next()) : togglePlay()), 80);
  }
  byId("play").textContent = player ? "Pause" : "Play";
}

const buttons = [...document.querySelectorAll(".finding")];

async function start() {
  byId("slider").max = frames.time.length - 1;
  await drawTimeline();
  await show(findings[0]?.level === "problem" ? frameAt(findings[0].time ?? 0) : frames.time.length - 1);
  byId("slider").addEventListener("input", (event) => show(Number(event.target.value)));
  byId("play").addEventListener("click", togglePlay);
  byId("whole").addEventListener("click", () => lookAt(mapBounds(shown.map), 0.5));
  buttons.forEach((button, index) => button.addEventListener("click", () => choose(index)));
  chooseSmoothing();
  byId("map").on("plotly_relayout", chooseSmoothing);
  byId("timeline").on("plotly_click", ({ points }) => show(frameAt(points[0].x)));
  byId("map").on("plotly_click", ({ points: [point] }) =>
    (point.data.meta === "findings" ? choose(point.text - 1) : show(frameAt(point.customdata[0]))));
  document.body.dataset.ready = "true";
}

start();
