// The drawing beside the timeline's text: lanes, marks, lag lines, and the spans of crashes and pauses.

const TRUTH = 0;
const LETTER = 6.9;

// Where each lane runs. Names stand upright while they fit, and slant once they do not.
function placeLanes(lanes, left, room) {
  const upright = lanes.map((lane) => Math.max(46, lane.name.length * LETTER + 12));
  const slanted = upright.reduce((sum, width) => sum + width) > room;
  const x = new Map();
  let right = left;
  lanes.forEach((lane, at) => {
    const width = slanted ? Math.max(20, Math.min(36, room / lanes.length)) : upright[at];
    x.set(lane.id, Math.round(right + width / 2) + 0.5);
    right += width;
  });
  return { lanes, x, right, slanted };
}

function laneNames({ lanes, x, slanted }) {
  const label = (lane) => (slanted && lane.name.length > 14 ? `${lane.name.slice(0, 13)}…` : lane.name);
  const longest = Math.max(...lanes.map((lane) => label(lane).length));
  const height = slanted ? 16 + longest * LETTER * 0.7 : 22;
  const names = lanes.map((lane) => {
    const transform = `translate(${x.get(lane.id)} ${height - 6})${slanted ? " rotate(-45)" : ""}`;
    return svg("text", { transform, class: classes({ truth: lane.id === TRUTH, slanted }) }, label(lane));
  });
  return svg("svg", { class: "lane-names", height, "aria-hidden": "true" }, ...names);
}

// Draw the events that are in sight. `yOf` gives any event's height, or its fold's.
function drawLanes({ world, x, events, yOf, top, bottom, selected }) {
  const within = (y) => Math.max(top, Math.min(bottom, y));
  const lanes = [...x].map(([id, at]) => svg("path", { class: classes({ lane: true, truth: id === TRUTH }), d: `M${at} ${top}V${bottom}` }));
  const spans = world.spans.flatMap((event) => {
    const [from, to] = [yOf(event), event.until === null ? bottom : yOf(world.events[event.until])].map(within);
    const d = `M${x.get(event.lane)} ${from}V${to}`;
    return from < to ? [svg("path", { class: "gap", d }), svg("path", { class: `span ${event.mark}`, d })] : [];
  });
  const arrivals = new Set([...events.filter((event) => event.sent), ...(selected?.receipts ?? []).slice(0, 50)]);
  const lags = [...arrivals].map((event) => {
    const [x1, y1, x2, y2] = [x.get(TRUTH), yOf(event.sent), x.get(event.lane) - 5, yOf(event)];
    const bend = Math.min(30, (x2 - x1) * 0.6);
    const flags = { lag: true, lit: event.witness, chosen: selected === event || selected === event.sent };
    return svg("path", { class: classes(flags), d: `M${x1} ${y1}C${x1 + bend} ${y1} ${x1 + bend / 3} ${y2} ${x1 + bend * 1.3} ${y2}H${x2}` });
  });
  const writes = events.filter((event) => event.writer).map((event) => {
    const [from, to, y] = [x.get(event.writer), x.get(TRUTH) + 6, yOf(event)];
    return svg("path", { class: "write", d: `M${from} ${y - 3}v6m0-3H${to}m4-3l-4 3l4 3` });
  });
  const marks = events.flatMap((event) => {
    const [cx, cy] = [x.get(event.lane), yOf(event)];
    const backing = event.witness || ["crash", "restart", "pause", "fault"].includes(event.mark);
    const halo = backing ? [svg("circle", { class: event.witness ? "halo" : "backing", cx, cy, r: 10 })] : [];
    return [...halo, markPath(event.mark, [[cx, cy]])];
  });
  return [...lanes, ...spans, ...lags, ...writes, ...marks];
}
