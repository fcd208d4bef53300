// The map, with a circle for each place of trouble.
// Plotly reads markup in labels, so no name from a bag is ever passed to it.

const { picture, troubles } = JSON.parse(byId("data").textContent);
const style = getComputedStyle(document.body);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const COLOURS = { lost: "lost", poor_fit: "searching", slip: "other", off_map: "note", map_changed: "gone" };
const mostBags = Math.max(4, ...troubles.map(({ places }) => places[0].bags.length));

const describe = (name, { x, y, bags }) =>
  `${name} at (${x.toFixed(1)}, ${y.toFixed(1)}): ${bags.length} bag${bags.length > 1 ? "s" : ""}`;

function trace({ kind, name, places }) {
  const sizes = places.map(({ bags }) => 5 + 23 * Math.sqrt(bags.length / mostBags));
  return {
    name, x: places.map((place) => place.x), y: places.map((place) => place.y), customdata: places,
    mode: "markers+text", textfont: { color: colour("ink"), size: 10 },
    text: places.map(({ bags }, i) => (bags.length > 1 && sizes[i] > 17 ? bags.length : "")),
    marker: { color: colour(COLOURS[kind]), size: sizes, opacity: 0.75, line: { color: "#fff", width: 1 } },
    hovertext: places.map((place) => describe(name, place)), hoverinfo: "text",
  };
}

function wholeMap() {
  const axis = { showgrid: false, zeroline: false, ticksuffix: " m" };
  const { source, x, y, sizex, sizey } = picture;
  return {
    font: { family: style.fontFamily, size: 12, color: colour("muted") },
    margin: { l: 52, r: 12, t: 30, b: 24 }, plot_bgcolor: colour("unknown"), dragmode: "pan", hovermode: "closest",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", itemsizing: "constant", traceorder: "reversed" },
    xaxis: { ...axis, range: [x - 1, x + sizex + 1] },
    yaxis: { ...axis, range: [y - sizey - 1, y + 1], scaleanchor: "x" },
    images: [{ source, x, y, sizex, sizey, xref: "x", yref: "y", sizing: "stretch", layer: "below" }],
  };
}

const siteMap = byId("map");
const config = { responsive: true, displayModeBar: false, showTips: false, scrollZoom: true };
Plotly.newPlot(siteMap, troubles.map(trace).reverse(), wholeMap(), config); // the gravest on top
siteMap.on("plotly_click", ({ points: [point] }) => chooseBags(point.customdata.bags, point.hovertext));
byId("whole").addEventListener("click", () => Plotly.react(siteMap, siteMap.data, wholeMap(), config));
