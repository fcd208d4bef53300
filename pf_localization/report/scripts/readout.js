// The moment in words: the state, the rival hypotheses, and how to replay from here.

import { command, frames, lastTracked, rivalName, stateOf } from "report/data.js";

const byId = (id) => document.getElementById(id);
const place = ([x, y]) => `(${x.toFixed(1)}, ${y.toFixed(1)})`;
const percent = (value) => (value < 0.5 ? "<1%" : `${value.toFixed(0)}%`);

function describe(frame, rival) {
  const [pose, fit, otherFit] = [frames.pose[frame], frames.fit[frame], frames.otherFit[frame]];
  const [rivals, itsFit] = [frames.rivals[frame], fit !== null && `fit ${fit.toFixed(0)}%`];
  // The fit is that of the pose or, without one, of the best rival.
  if (rival > 0 || (rival === 0 && pose)) return [`the scan is a guess, drawn at ${rivalName(rival)} ${place(rivals[rival].pose)}`];
  if (stateOf(frame) === "waiting") return [];
  if (!pose && !rivals.length) return ["no place to draw the scan at"];
  if (!pose) return [`the scan is a guess, drawn at A ${place(rivals[0].pose)}`, itsFit];
  if (stateOf(frame) !== "tracking") return [`the scan is a guess, drawn at the doubted pose ${place(pose)}`, itsFit];
  return [
    `x ${pose[0].toFixed(2)} m, y ${pose[1].toFixed(2)} m, yaw ${Math.round((pose[2] * 180) / Math.PI)}°`,
    itsFit,
    otherFit !== null && `the bag's localizer ${otherFit.toFixed(0)}%`,
  ];
}

function rivalRow(label, share, index, isChosen) {
  const row = byId("rival").content.firstElementChild.cloneNode(true);
  const [name, bar, weight] = row.children;
  [name.textContent, bar.value, weight.textContent] = [label, share, percent(share)];
  Object.assign(row, { value: index ?? "", disabled: index === null });
  row.classList.toggle("chosen", isChosen);
  return row;
}

function showRivals(frame, rival) {
  const rivals = frames.rivals[frame];
  const [more, theirShare] = frames.unlisted[frame];
  const chosen = rival ?? (frames.pose[frame] ? null : 0);
  const rows = rivals.map((each, k) => rivalRow(`${rivalName(k)} ${place(each.pose)}`, each.percent, k, k === chosen));
  if (more) rows.push(rivalRow(`${more} more`, theirShare, null, false));
  const rest = rivals.reduce((left, each) => left - each.percent, 100 - theirShare);
  rows.push(rivalRow("none of these", rest, null, false));
  byId("rivals").hidden = !rivals.length;
  byId("rivals").lastElementChild.replaceChildren(...rows);
}

// From the last tracked frame, whose pose spares the new replay a search.
function replayCommand(frame) {
  const tracked = lastTracked(frame);
  const start = frames.time[tracked < 0 ? frame : tracked];
  const pose = tracked < 0 ? "" : ` --initial-pose ${frames.pose[tracked].join(" ")}`;
  const duration = Math.ceil(frames.time[frame] - start) + 30;
  return `${command} --start ${Math.max(start - 0.001, 0).toFixed(3)} --duration ${duration}${pose}`;
}

export function showFrame(frame, rival = null) {
  Object.assign(byId("state"), { textContent: stateOf(frame), className: stateOf(frame) });
  byId("facts").textContent = [frames.remark[frame], ...describe(frame, rival)].filter(Boolean).join(" · ");
  byId("command").textContent = replayCommand(frame);
  showRivals(frame, rival);
}

export function connect({ onRival }) {
  byId("rivals").addEventListener("click", ({ target }) => {
    const row = target.closest("button");
    if (row) onRival(Number(row.value));
  });
}
