// The plots over time, with a cursor at the moment that the map shows.

import { clockTime, timeTicks } from "report/clock.js";
import { frames, hasValues, samples, states, stretches } from "report/data.js";
import { colour, CONFIG, following, FONT, xy } from "report/plotting.js";

const [STATE_ROW, ROW, GAP, TICK_SPACING] = [18, 62, 26, 90]; // pixels
const MARGIN = { l: 50, r: 16, t: 24, b: 28 };
const LOG = { type: "log", dtick: 2 };
const WHOLE = [samples.time[0], Math.max(samples.time.at(-1), samples.time[0] + 1)];
const [plot, cursor] = ["timeline", "cursor"].map((id) => document.getElementById(id));
let shownTime = WHOLE[0];

function stateBands() {
  const all = stretches();
  return states.map((state) => ({
    ...xy(all.filter((each) => each.state === state)
      .flatMap(({ from, to }) => [[from, 0], [to, 0], [to, 1], [from, 1], [from, 0], null])),
    name: state, mode: "lines", fill: "toself", fillcolor: colour(state), hoverinfo: "skip",
    line: { color: colour(state), width: 1 },
  }));
}

function curve(columns, name, unit, keep = () => true) {
  const kept = (column) => column.filter((_, i) => keep(i));
  return {
    x: kept(columns.time), y: kept(columns[name]), text: kept(columns.time).map((time) => clockTime(time)),
    mode: "lines", line: { color: colour("accent"), width: 1.2 }, showlegend: false,
    hovertemplate: `%{text}: %{y}${unit}<extra></extra>`,
  };
}

// Each row is its label, its traces, and the look of its axis.
function rows() {
  const otherFit = {
    ...curve(frames, "otherFit", "%", (i) => frames.otherFit[i] !== null),
    name: "fit of the bag's localizer", showlegend: true, line: { color: colour("other"), width: 1.2 },
  };
  // Joined across scans that the reference skips, but not across those without a pose.
  const error = curve(samples, "error", " cm", (i) => samples.error[i] !== null || !samples.pose[i]);
  const percent = { range: [0, 104], dtick: 50 };
  const logIfWide = (column) => (Math.max(...column) > 50 ? LOG : {});
  const isContested = samples.weight.some((weight) => weight !== null && weight < 99);
  return [
    ["State", stateBands(), { showticklabels: false, showgrid: false, range: [0, 1] }],
    ["Fit, %", [curve(samples, "fit", "%"), otherFit], percent],
    ["Weight of the best hypothesis, %", isContested ? [curve(samples, "weight", "%")] : [], percent],
    ["Error, cm", [error], logIfWide(samples.error)],
    ["Position σ, cm", [curve(samples, "sigma", " cm")], logIfWide(samples.sigma)],
    ["Heading σ, degrees", [curve(samples, "sigmaYaw", "°")]],
    ["Effective particles", [curve(samples, "ess", " particles")]],
    ["Update, ms", [curve(samples, "update", " ms")], LOG],
  ].filter(([, traces]) => traces.some((trace) => hasValues(trace.y)));
}

export async function draw() {
  const all = rows();
  const total = STATE_ROW + (all.length - 1) * (ROW + GAP);
  const layout = {
    font: FONT, margin: MARGIN, annotations: [], hovermode: "x", hoversubplots: "axis",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    xaxis: { anchor: `y${all.length}`, gridcolor: colour("grid"), zeroline: false, range: [...WHOLE] },
  };
  const traces = all.flatMap(([text, curves, look], row) => {
    const bottom = 1 - (STATE_ROW + row * (ROW + GAP)) / total;
    const domain = [Math.max(bottom, 0), Math.min(bottom + (row ? ROW : STATE_ROW) / total, 1)];
    const suffix = row ? row + 1 : "";
    layout[`yaxis${suffix}`] = {
      domain, fixedrange: true, rangemode: "tozero", nticks: 4, gridcolor: colour("grid"),
      zerolinecolor: colour("line"), ...look,
    };
    layout.annotations.push({
      text, xref: "paper", yref: "paper", x: 0, y: domain[1], xanchor: "left", yanchor: "bottom",
      showarrow: false, font: { color: colour("ink") },
    });
    return curves.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  plot.style.height = `${total + MARGIN.t + MARGIN.b}px`;
  await Plotly.newPlot(plot, traces, layout, CONFIG);
  plot.on("plotly_relayout", placeCursor);
  await showAll();
}

function setRange(range) {
  const { tickvals, ticktext } = timeTicks(range, Math.max(plot.clientWidth / TICK_SPACING, 3));
  return Plotly.relayout(plot, { "xaxis.range": [...range], "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
}

export const showAll = () => setRange(WHOLE);

export function showSpan(from, to) {
  const margin = Math.max((to - from) / 4, 5); // s
  return setRange([Math.max(from - margin, WHOLE[0]), Math.min(to + margin, WHOLE[1])]);
}

// The cursor is not Plotly's, which would draw every curve again at each step.
function placeCursor() {
  const [from, to] = plot.layout.xaxis.range;
  const share = (shownTime - from) / (to - from);
  cursor.hidden = share < 0 || share > 1;
  cursor.style.inset = `${MARGIN.t}px auto ${MARGIN.b}px calc(${MARGIN.l}px + ${share} * (100% - ${MARGIN.l + MARGIN.r}px))`;
}

export function showTime(time) {
  const range = plot.layout.xaxis.range;
  shownTime = time;
  return time < range[0] || time > range[1] ? setRange(following(range, time)) : placeCursor();
}

export function connect({ onTime, onReset }) {
  plot.on("plotly_click", ({ points }) => onTime(points[0].x));
  plot.on("plotly_doubleclick", onReset);
  // The reader's own zoom comes under this key, and needs new ticks.
  plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && setRange(plot.layout.xaxis.range));
}
