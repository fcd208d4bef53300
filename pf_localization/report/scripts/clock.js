// Seconds after the bag's start, as a clock shows them.

const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600]; // s

// 0:07.5, 12:00.0 or 2:07:46.0
export function clockTime(time, decimals = 1) {
  const unit = 10 ** decimals;
  const ticks = Math.round(time * unit);
  const [hours, minutes] = [Math.floor(ticks / unit / 3600), Math.floor(ticks / unit / 60) % 60];
  const seconds = ((ticks % (60 * unit)) / unit).toFixed(decimals).replace(/^\d\b/, "0$&");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}

// Takes 2:07:46, 127:46, 75.5 or "75,5 s". Anything else gives null.
export function parseTime(text) {
  const time = text.trim().replace(",", ".").replace(/\s*s$/, "");
  if (!/^(\d+:){0,2}\d+(\.\d*)?$/.test(time)) return null;
  return time.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
}

// At most `count` round times within a range, as Plotly's axes take them.
export function timeTicks([from, to], count) {
  const least = (to - from) / count;
  const step = TICK_STEPS.find((each) => each >= least) ?? Math.ceil(least / 3600) * 3600;
  const tickvals = [];
  for (let k = Math.max(Math.ceil(from / step), 0); k * step <= to; k++) tickvals.push(k * step);
  return { tickvals, ticktext: tickvals.map((time) => clockTime(time, step < 1 ? 1 : 0)) };
}
