// The map: which part of it is in view, and which layers.

import { frames, mapFor, samples, viewpoint } from "report/data.js";
import { fixedLayers, flags, momentLayers, tracks } from "report/map_layers.js";
import { colour, CONFIG, following, FONT } from "report/plotting.js";

const NEARBY = 7; // m shown to each side of a place
const plot = document.getElementById("map");
const toggles = [...document.querySelectorAll("#layers input")];

const axis = { showgrid: false, zeroline: false, ticksuffix: " m", ticks: "outside", ticklen: 3, tickcolor: colour("line") };
// Plotly writes the reader's own zooming and panning into this.
const layout = {
  font: FONT, margin: { l: 50, r: 10, t: 2, b: 22 }, plot_bgcolor: colour("unknown"), showlegend: false,
  dragmode: "pan", hovermode: "closest", xaxis: { ...axis }, yaxis: { ...axis, scaleanchor: "x" },
};
const shown = { map: null, fixed: [], flags: [], moment: [] };

function draw() {
  const hidden = new Set(toggles.filter((toggle) => !toggle.checked).map((toggle) => toggle.value));
  const traces = [...shown.fixed, ...shown.moment].filter((trace) => !hidden.has(trace.meta));
  layout.annotations = hidden.has("findings") ? [] : shown.flags;
  return Plotly.react(plot, traces, layout, { ...CONFIG, scrollZoom: true });
}

// Ranges of the plot's own shape, because Plotly would crop to keep the scales equal.
function setView(bounds, margin) {
  const { l, r, t, b } = layout.margin;
  const pixels = [plot.clientWidth - l - r, plot.clientHeight - t - b];
  const scale = Math.max(...bounds.map(([low, high], k) => (high - low + 2 * margin) / pixels[k]));
  [layout.xaxis.range, layout.yaxis.range] =
    bounds.map(([low, high], k) => [-1, 1].map((side) => (low + high + side * scale * pixels[k]) / 2));
}

const mapBounds = ({ picture: p }) => [[p.x, p.x + p.sizex], [p.y - p.sizey, p.y]];

function viewDrive() {
  const poses = tracks(shown.map).flat().map((i) => samples.pose[i]);
  const along = (k) => [Math.min, Math.max].map((pick) => pick(...poses.map((pose) => pose[k])));
  const bounds = poses.length ? [along(0), along(1)] : mapBounds(shown.map);
  setView(bounds, Math.max(poses.length ? 3.5 : 0, ...bounds.map(([low, high]) => (high - low) / 10)));
}

// Close up, cells should be crisp. From afar, that would drop thin walls.
function chooseSmoothing() {
  const [low, high] = layout.xaxis.range;
  plot.classList.toggle("magnified", (high - low) / plot.clientWidth < shown.map.picture.pixel / 2);
}

export function showFrame(frame, rival = null) {
  const map = mapFor(frames.map[frame]);
  if (map !== shown.map) {
    Object.assign(shown, { map, fixed: fixedLayers(map), flags: flags(map) });
    layout.images = [{ ...map.picture, xref: "x", yref: "y", sizing: "stretch", layer: "below" }];
    viewDrive();
  }
  const robot = viewpoint(frame, rival);
  if (robot) {
    layout.xaxis.range = following(layout.xaxis.range, robot[0]);
    layout.yaxis.range = following(layout.yaxis.range, robot[1]);
  }
  shown.moment = momentLayers(frame, rival);
  return draw();
}

export function lookAt([x, y]) {
  setView([[x, x], [y, y]], NEARBY);
  return draw();
}

export function showDrive() {
  viewDrive();
  return draw();
}

export function showWholeMap() {
  setView(mapBounds(shown.map), 0.5);
  return draw();
}

export function zoom(factor) {
  for (const each of [layout.xaxis, layout.yaxis]) {
    const [low, high] = each.range;
    each.range = [-1, 1].map((side) => (low + high + (side * (high - low)) / factor) / 2);
  }
  return draw();
}

// After the first frame has been shown.
export function connect({ onTime, onFinding, onReset }) {
  toggles.forEach((toggle) => toggle.addEventListener("change", draw));
  plot.on("plotly_afterplot", chooseSmoothing);
  plot.on("plotly_doubleclick", onReset);
  plot.on("plotly_clickannotation", ({ annotation }) => onFinding(annotation.finding, 0));
  plot.on("plotly_click", ({ points: [{ customdata: clicked }] }) =>
    ("finding" in clicked ? onFinding(clicked.finding, clicked.occurrence) : onTime(clicked.time)));
}
