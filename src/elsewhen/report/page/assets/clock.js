// The same worlds on a true time axis, where the slope of a lag line is the lag.

const LANE_HEIGHT = 24;
const ROUND_STEPS = [1n, 2n, 5n, 10n, 20n, 50n, 100n, 200n, 500n];
const TICK_STEPS = [
  ...["ns", "us", "ms"].flatMap((unit) => ROUND_STEPS.map((step) => step * UNITS[unit])),
  ...[1n, 2n, 5n, 10n, 30n, 60n, 120n, 300n, 600n, 1800n, 3600n, 7200n, 21600n, 86400n].map((step) => step * SECOND),
];

class Clock {
  constructor(details, worlds, lanes, onTime) {
    Object.assign(this, { worlds, lanes, onTime, chart: details.querySelector("div") });
    const times = [...new Set(worlds.flatMap((world) => world.events.map((event) => event.ns)))];
    this.start = times.reduce((least, ns) => (ns < least ? ns : least));
    this.end = times.reduce((most, ns) => (ns > most ? ns : most));
    const { events } = worlds.at(-1);
    details.hidden = this.start === this.end;
    details.open = new Set(events.map((event) => event.ns)).size * 2 > events.length;
    const redraw = () => details.open && this.chart.clientWidth && this.draw(this.chart.clientWidth);
    details.addEventListener("toggle", redraw);
    onWidth(this.chart, redraw);
  }

  xOf(ns) {
    return this.left + (Number(ns - this.start) / Number(this.end - this.start)) * this.span;
  }

  draw(width) {
    this.left = 24 + LETTER * Math.max(...this.lanes.map((lane) => shortName(lane).length));
    this.span = width - this.left - 28;
    this.chart.replaceChildren(
      ...this.worlds.flatMap((world) => [html("h3", {}, world.title), this.strip(world, width)]),
    );
    this.point(this.chosen);
  }

  strip(world, width) {
    const y = new Map(this.lanes.map((lane, at) => [lane.id, LANE_HEIGHT * (at + 0.5) + 0.5]));
    const height = LANE_HEIGHT * this.lanes.length;
    const place = (event) => [Math.round(this.xOf(event.ns)), y.get(event.lane)];
    const places = (events) => [...new Map(events.map(place).map((at) => [String(at), at])).values()];
    const lags = (events, name) => {
      const lines = events.filter((event) => event.sent).map((event) => `M${place(event.sent)}L${place(event)}`);
      return svg("path", { class: name, d: [...new Set(lines)].join("") });
    };
    const slope = (event) => event.sent && this.xOf(event.ns) - this.xOf(event.sent.ns);
    const lit = world.events.filter((event) => event.witness);
    const description = `${world.title} on a true time axis. The timeline lists the same events.`;
    const strip = svg(
      "svg",
      { width, height: height + 22, role: "img", "aria-label": description },
      ...this.ticks().flatMap((ns) => [
        svg("path", { class: "tick", d: `M${Math.round(this.xOf(ns)) + 0.5} 0V${height + 3}` }),
        svg("text", { x: this.xOf(ns), y: height + 16, class: "tick-name" }, timeWords(ns)),
      ]),
      ...this.lanes.flatMap((lane) => [
        svg("text", { y: y.get(lane.id) + 4 }, shortName(lane)),
        svg("path", {
          class: classes({ lane: true, truth: lane.id === TRUTH }),
          d: `M${this.left} ${y.get(lane.id)}h${this.span}`,
        }),
      ]),
      ...world.spans.map((event) =>
        svg("path", {
          class: `span ${event.mark}`,
          d: `M${place(event)}H${this.xOf(world.events[event.until]?.ns ?? this.end)}`,
        }),
      ),
      // In a crowd, lines too steep to show a lag would only hide those that do.
      lags(
        world.events.filter((event) => world.events.length < this.span / 4 || slope(event) > 2),
        "lag",
      ),
      ...places(lit).map(([cx, cy]) => svg("circle", { class: "halo", cx, cy, r: 9 })),
      lags(lit, "lag lit"),
      ...Object.keys(MARKS).map((mark) => markPath(mark, places(world.events.filter((event) => event.mark === mark)))),
      svg("path", { class: "now", d: `M0 0V${height}` }),
    );
    strip.addEventListener("click", ({ clientX }) => {
      const share = Math.max(0, Math.min(1, (clientX - strip.getBoundingClientRect().left - this.left) / this.span));
      this.onTime(world, this.start + BigInt(Math.round(share * Number(this.end - this.start))));
    });
    return strip;
  }

  ticks() {
    const least = (this.end - this.start) / BigInt(Math.max(2, Math.floor(this.span / 110)));
    const step = TICK_STEPS.find((each) => each >= least) ?? 10n ** BigInt(String(least).length);
    const ticks = [];
    for (let ns = ((this.start + step - 1n) / step) * step; ns <= this.end; ns += step) ticks.push(ns);
    return ticks;
  }

  point(ns) {
    this.chosen = ns;
    for (const line of this.chart.querySelectorAll(".now"))
      line.setAttribute("transform", `translate(${this.xOf(ns)})`);
  }
}
