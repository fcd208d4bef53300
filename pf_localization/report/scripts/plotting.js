// What the two plots share. Plotly reads markup in labels, so no name from the bag is passed to it.

const style = getComputedStyle(document.body);

// The colours are those of report.css.
export const colour = (name) => style.getPropertyValue(`--${name}`).trim();

export const FONT = { family: style.fontFamily, size: 12, color: colour("muted") };
export const CONFIG = { responsive: true, displayModeBar: false, showTips: false, doubleClick: false };

// A null among the points breaks a line.
export const xy = (points) => ({ x: points.map((p) => p && p[0]), y: points.map((p) => p && p[1]) });

// The range, moved to centre on `value` if that is outside it or near its edge.
export function following([low, high], value) {
  const [centre, half] = [(low + high) / 2, (high - low) / 2];
  return Math.abs(value - centre) < 0.85 * half ? [low, high] : [value - half, value + half];
}
