// Each sort of event has a shape of its own, so that colour is never the only sign.

const DIAMOND = "m0-7l7 7l-7 7l-7-7z";
const EYE = "m-7 0q7-8 14 0q-7 8-14 0zm6 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0";
const MARKS = {
  append: { name: "appended to truth", shape: "m-4-4h8v8h-8z" },
  receive: { name: "received", shape: "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0" },
  read: { name: "read", shape: EYE },
  stale: { name: "stale read", shape: `${EYE}m-4 6l10-12` },
  log: { name: "log record", shape: "m-5-4h10m-10 4h10m-10 4h6" },
  call: { name: "effect", shape: "m-4-5.5l10 5.5l-10 5.5z" },
  exchange: { name: "HTTP answer", shape: "m4-5.5l-10 5.5l10 5.5z" },
  link: { name: "connection or partition", shape: "m-6-3v6m0-3h12m0-3v6" },
  message: { name: "message sent", shape: "m-6-4h12v8h-12zl6 5l6-5" },
  file: { name: "file operation", shape: "m-4.5-6h6l3 3v9h-9z" },
  loss: { name: "lost write", shape: "m-4.5-6h6l3 3v9h-9zm-2 13l13-14" },
  invocation: { name: "operation begins", shape: "m3-6h-5v12h5" },
  completion: { name: "operation ends", shape: "m-3-6h5v12h-5" },
  decide: { name: "decision", shape: DIAMOND },
  wrong: { name: "wrong decision", shape: `${DIAMOND}m0 3v4.5m0 1.5v1.8` },
  fault: { name: "fault", shape: "m2.5-8l-8 9.5h4.5l-1.5 6.5l8-9.5h-4.5z" },
  crash: { name: "crash", shape: "m-5-5l10 10m0-10l-10 10" },
  pause: { name: "pause", shape: "m-5-6h3.5v12h-3.5zm6.5 0h3.5v12h-3.5z" },
  restart: { name: "restart", shape: "m5-2a5.4 5.4 0 1 0 .2 3.5m.3-8v4.8h-4.8" },
};

function markPath(mark, places) {
  return svg("path", { class: `mark ${mark}`, d: places.map(([x, y]) => `M${x} ${y}${MARKS[mark].shape}`).join("") });
}

function icon(drawing) {
  return svg("svg", { class: "icon", viewBox: "-9 -9 18 18", "aria-hidden": "true" }, drawing);
}

function legend(worlds, rows) {
  const events = worlds.flatMap((world) => world.events);
  const used = new Set(events.map((event) => event.mark));
  const items = Object.keys(MARKS)
    .filter((mark) => used.has(mark))
    .map((mark) => [markPath(mark, [[0, 0]]), MARKS[mark].name]);
  if (used.has("receive")) items.push([svg("path", { class: "lag", d: "M-8-7C2-7-2 7 8 7" }), "from truth to receipt"]);
  if (used.has("crash")) items.push([svg("path", { class: "span crash", d: "M0-8v16" }), "down"]);
  if (events.some((event) => event.witness)) items.push([svg("circle", { class: "halo", r: 7 }), "witness"]);
  if (worlds.length > 1)
    items.push([
      svg("rect", { class: "swatch", x: -8, y: -6, width: 16, height: 12 }),
      `+ − differs between the worlds${rows.some((row) => row.moved) ? "; ↕ in both, in another order" : ""}`,
    ]);
  return items.map(([drawing, name]) => html("li", {}, icon(drawing), name));
}
