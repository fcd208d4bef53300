// What page_data.py put in the page. `samples` and `frames` are columns, in order of time.

export const { states, maps, samples, frames, findings, reference, command } =
  JSON.parse(document.getElementById("data").textContent);

export const hasValues = (column) => column.some((value) => value !== null);

// A map that the report did not keep is shown by the next one that it did.
export const mapFor = (id) => maps.find((map) => map.id >= id) ?? maps.at(-1);

export const stateOf = (frame) => states[frames.state[frame]];

// The last frame up to this one that was tracked; -1 if there is none.
export const lastTracked = (frame) => frames.state.findLastIndex((_, i) => i <= frame && stateOf(i) === "tracking");

export function frameAt(time) {
  const after = frames.time.findIndex((each) => each >= time);
  if (after < 0) return frames.time.length - 1;
  return after && time - frames.time[after - 1] < frames.time[after] - time ? after - 1 : after;
}

// Where a frame's scan is drawn: at a chosen rival, else at the pose, else at the best guess.
export const viewpoint = (frame, rival = null) =>
  frames.rivals[frame][rival]?.pose ?? frames.pose[frame] ?? frames.rivals[frame][0]?.pose;

export const rivalName = (index) => String.fromCharCode(65 + index);

// Each stretch of one state, as { state, from, to }.
export function stretches() {
  const starts = samples.state.flatMap((state, i) => (state === samples.state[i - 1] ? [] : [i]));
  return starts.map((start, k) => ({
    state: states[samples.state[start]],
    from: samples.time[start],
    to: samples.time.at(starts[k + 1] ?? -1),
  }));
}

// Packed centimetres in the frame of a pose, as metres in the map frame.
export function placed(packed, [x, y, yaw = 0]) {
  const flat = new Int16Array(Uint8Array.from(atob(packed), (byte) => byte.charCodeAt(0)).buffer);
  const [cos, sin, points] = [Math.cos(yaw) / 100, Math.sin(yaw) / 100, []];
  for (let i = 0; i < flat.length; i += 2) {
    points.push([x + cos * flat[i] - sin * flat[i + 1], y + sin * flat[i] + cos * flat[i + 1]]);
  }
  return points;
}
