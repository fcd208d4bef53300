// Which frame is shown, and the ways to choose it: slider, keys, play, the time box and the link.

import { clockTime, parseTime } from "report/clock.js";
import { frameAt, frames, stretches } from "report/data.js";
import { colour } from "report/plotting.js";

const FRAME_INTERVAL = 80; // ms, in play
const LINK_DELAY = 200; // ms; browsers limit how often the address may change
const LAST = frames.time.length - 1;
const [slider, timeBox, playButton, linkButton] = ["slider", "time", "play", "link"].map((id) => document.getElementById(id));

export let frame = 0;
let onFrame = null;
let playTimer = null;
let linkTimer = null;

export const linkedTime = () => parseTime(new URLSearchParams(location.hash.slice(1)).get("t") ?? "");

const writeLink = () => history.replaceState(null, "", `#t=${frames.time[frame]}`);

export function show(wanted) {
  frame = Math.min(Math.max(wanted, 0), LAST);
  slider.value = frames.time[frame];
  timeBox.value = slider.ariaValueText = clockTime(frames.time[frame]);
  timeBox.setCustomValidity("");
  linkButton.textContent = "Copy link";
  return onFrame(frame);
}

function pause() {
  clearTimeout(playTimer);
  playTimer = null;
  playButton.textContent = "Play";
  clearTimeout(linkTimer);
  linkTimer = setTimeout(writeLink, LINK_DELAY);
}

// Whatever the reader chooses ends play.
function goTo(wanted) {
  pause();
  return show(wanted);
}

export const seek = (time) => goTo(frameAt(time));

function playOn() {
  show(frame === LAST ? 0 : frame + 1);
  playButton.textContent = "Pause";
  playTimer = setTimeout(frame === LAST ? pause : playOn, FRAME_INTERVAL);
}

const togglePlay = () => (playTimer ? pause() : playOn());

// On the whole page, so that the keys work whatever was clicked last.
function onKey(event) {
  if (event.target === timeBox || event.altKey || event.ctrlKey || event.metaKey) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction) goTo(frame + direction * (event.shiftKey ? 10 : 1));
  else if (event.key === " " && !event.target.closest("button, label, summary")) togglePlay();
  else return;
  event.preventDefault();
}

function onTypedTime(event) {
  event.preventDefault();
  const time = parseTime(timeBox.value);
  if (time === null) {
    timeBox.setCustomValidity("Type a time such as 2:07:46, 12:30 or 75.5");
    timeBox.reportValidity();
  } else {
    seek(time);
    timeBox.blur();
  }
}

async function copyLink() {
  pause();
  writeLink();
  try {
    await navigator.clipboard.writeText(location.href);
    linkButton.textContent = "Copied";
  } catch {
    linkButton.textContent = "Copy the address bar"; // a page on plain http has no clipboard
  }
}

// The slider's track shows the states. The worse ones lie on top, wide enough to be seen.
function stateTrack() {
  const share = (time) => (100 * (time - frames.time[0])) / (frames.time[LAST] - frames.time[0] || 1);
  const band = (state) => stretches().filter((each) => each.state === state).map(({ from, to }) =>
    `, transparent 0 ${share(from)}%, ${colour(state)} 0 ${Math.max(share(to), share(from) + 0.4)}%`);
  const layers = ["lost", "searching", "waiting"].map((state) =>
    `linear-gradient(to right, transparent 0${band(state).join("")}, transparent 0)`);
  return [...layers, colour("tracking")].join(", ");
}

export function connect(handlers) {
  onFrame = handlers.onFrame;
  Object.assign(slider, { min: frames.time[0], max: frames.time[LAST] });
  slider.style.setProperty("--track", stateTrack());
  slider.addEventListener("input", () => seek(Number(slider.value)));
  timeBox.form.addEventListener("submit", onTypedTime);
  timeBox.addEventListener("focus", () => { pause(); timeBox.select(); });
  timeBox.addEventListener("input", () => timeBox.setCustomValidity(""));
  playButton.addEventListener("click", togglePlay);
  linkButton.addEventListener("click", copyLink);
  document.getElementById("back").addEventListener("click", () => goTo(frame - 1));
  document.getElementById("forward").addEventListener("click", () => goTo(frame + 1));
  document.addEventListener("keydown", onKey);
}
