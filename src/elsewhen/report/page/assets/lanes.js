// The drawing beside the timeline's text: lanes, marks, lag lines, and the spans of crashes and pauses.

const TRUTH = 0;
const LETTER = 6.9;
const SLANTED_LANE = 20;
const NAMED_LANE = 13;

function shortName({ name }) {
  const letters = [...name];
  return letters.length > 15 ? `${letters.slice(0, 7).join("")}…${letters.slice(-7).join("")}` : name;
}

// Where each lane runs. Names stand upright while they fit, then slant, and at last are left to the text beside them.
function placeLanes(lanes, left, room) {
  const roomy = Math.min(96, room / lanes.length / 2);
  const upright = lanes.map((lane) => Math.max(46, roomy, lane.name.length * LETTER + 12));
  const slanted = upright.reduce((sum, width) => sum + width) > room;
  const narrow = Math.min(36, room / lanes.length);
  const x = new Map();
  let right = left;
  lanes.forEach((lane, at) => {
    const width = slanted ? narrow : upright[at];
    x.set(lane.id, Math.round(right + width / 2) + 0.5);
    right += width;
  });
  return { named: narrow < NAMED_LANE ? lanes.slice(0, 1) : lanes, x, right, slanted };
}

function laneNames({ named, x, slanted }) {
  const label = (lane) => (slanted ? shortName(lane) : lane.name);
  const longest = Math.max(...named.map((lane) => label(lane).length));
  const height = slanted ? 14 + longest * LETTER * 0.66 : 22;
  const names = named.map((lane) => {
    const transform = `translate(${x.get(lane.id)} ${height - 6})${slanted ? " rotate(-45)" : ""}`;
    return svg("text", { transform, class: classes({ truth: lane.id === TRUTH, slanted }) }, label(lane));
  });
  return svg("svg", { class: "lane-names", height, "aria-hidden": "true" }, ...names);
}

// Draw the events that are in sight. `yOf` gives any event's height, or its fold's.
function drawLanes({ world, x, events, yOf, top, bottom, selected }) {
  const within = (y) => Math.max(top, Math.min(bottom, y));
  const lanes = [...x].map(([id, at]) =>
    svg("path", { class: classes({ lane: true, truth: id === TRUTH }), d: `M${at} ${top}V${bottom}` }),
  );
  const spans = world.spans
    .filter((event) => x.has(event.lane))
    .flatMap((event) => {
      const [from, to] = [yOf(event), event.until === null ? bottom : yOf(world.events[event.until])].map(within);
      const d = `M${x.get(event.lane)} ${from}V${to}`;
      return from < to ? [svg("path", { class: "gap", d }), svg("path", { class: `span ${event.mark}`, d })] : [];
    });
  const arrivals = new Set([...events.filter((event) => event.sent), ...(selected?.receipts ?? []).slice(0, 50)]);
  const lags = [...arrivals]
    .filter((event) => x.has(event.lane))
    .map((event) => {
      const [x1, y1, x2, y2] = [x.get(TRUTH), yOf(event.sent), x.get(event.lane) - 5, yOf(event)];
      const bend = Math.min(40, (x2 - x1) * 0.6);
      const flags = { lag: true, lit: event.witness, chosen: selected === event || selected === event.sent };
      return svg("path", {
        class: classes(flags),
        d: `M${x1} ${y1}C${x1 + bend} ${y1} ${x1 + bend / 3} ${y2} ${x1 + bend * 1.3} ${y2}H${x2}`,
      });
    });
  const writes = events
    .filter((event) => event.writer)
    .map((event) => {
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
