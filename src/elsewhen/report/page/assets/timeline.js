// The worlds side by side, one step to a line. Only the lines in sight exist, so size costs little.

const LINE = 28;
const OVERSCAN = 200;
const SIDE_BY_SIDE_FROM = 860;
const MOST_IDLE_LANES = 6;
const MOST_WRAPPED = 100;

class Timeline {
  constructor(grid, { worlds, lanes, folding, onSelect, onLayout, onUse }) {
    Object.assign(this, { grid, worlds, lanes, folding, onSelect, onLayout, onUse });
    Object.assign(this, { side: worlds.length - 1, cursor: 0 });
    this.head = html("div", { class: "head", role: "row", "aria-rowindex": 1 });
    this.body = html("div", { class: "body", role: "rowgroup" });
    grid.append(this.head, this.body);
    grid.addEventListener("scroll", () => this.draw());
    grid.addEventListener("keydown", (event) => this.press(event));
    grid.addEventListener("click", (event) => this.click(event));
    // A drag down one world selects none of the other's text.
    grid.addEventListener("mousedown", ({ target }) => (grid.dataset.selecting = target.closest(".event")?.dataset.side));
    this.layOut();
    onWidth(grid, () => this.layOut());
  }

  layOut() {
    const width = this.grid.clientWidth;
    const row = this.lines?.[this.cursor].row;
    this.lines = this.folding.lines();
    const lanes = this.lanesInUse();
    const gutter = 24 + LETTER * Math.max(...this.worlds.map((_, side) => this.label(side)));
    const fitsTwo = width >= SIDE_BY_SIDE_FROM && gutter + lanes.length * SLANTED_LANE <= width / 4;
    this.narrow = this.worlds.length > 1 && !fitsTwo;
    this.sides = this.narrow ? [this.side] : [...this.worlds.keys()];
    this.worldWidth = width / this.sides.length;
    this.placed = placeLanes(lanes, gutter, Math.max(3 * SLANTED_LANE, this.worldWidth / 2 - gutter));
    for (const [name, size] of Object.entries({ gutter, world: this.worldWidth, text: this.placed.right })) {
      this.grid.style.setProperty(`--${name}`, `${size}px`);
    }
    this.lineOf = new Map();
    this.lines.forEach((line, index) => {
      Object.assign(line, { index, top: 0, height: LINE });
      for (const each of line.fold ?? (line.row ? [line.row] : [])) this.lineOf.set(each, line);
    });
    this.measure();
    this.cursor = this.lineOf.get(row)?.index ?? Math.min(this.cursor, this.lines.length - 1);
    this.grid.setAttribute("aria-rowcount", this.lines.length + 1);
    this.head.replaceChildren(...this.sides.map((side) => this.heading(this.worlds[side])));
    this.draw();
    this.onLayout(this);
  }

  // Among many lanes, those whose events are all folded away would only crowd out the rest.
  lanesInUse() {
    const events = this.lines.flatMap((line) => line.row?.events ?? []);
    const used = new Set([TRUTH, ...events.flatMap((event) => [event?.lane, event?.writer])]);
    const busy = this.lanes.filter((lane) => used.has(lane.id));
    return this.lanes.length - busy.length > MOST_IDLE_LANES ? busy : this.lanes;
  }

  // Give a time to each line on which the clock has moved. Return the length of the longest.
  label(side) {
    let [before, longest] = [undefined, 0];
    for (const line of this.lines) {
      const event = line.row?.events[side];
      if (line.fold) before = undefined;
      if (!event) continue;
      event.label = event.ns === before ? "" : stepLabel(event.ns, before);
      [before, longest] = [event.ns, Math.max(longest, event.label.length)];
    }
    return longest;
  }

  // A notable line wraps rather than lose its end, so the browser is asked for its height.
  measure() {
    const scrolled = this.grid.scrollTop;
    const wrapping = this.lines.filter(
      (line) => this.lines.length <= MOST_WRAPPED || this.folding.notable.has(line.row),
    );
    for (const line of wrapping) line.wraps = true;
    const probes = wrapping.map((line) => this.element(line));
    this.body.replaceChildren(...probes);
    probes.forEach((probe, at) => (wrapping[at].height = probe.offsetHeight));
    this.body.replaceChildren();
    this.drawn = new Map();
    this.height = 0;
    for (const line of this.lines) {
      line.top = this.height;
      this.height += line.height;
    }
    this.body.style.height = `${this.height}px`;
    this.grid.scrollTop = scrolled;
  }

  heading(world) {
    const title = html(
      "p",
      {},
      html("b", {}, world.title),
      " ",
      html("span", { class: `outcome ${world.outcome}` }, world.outcome),
    );
    return html("div", { role: "columnheader" }, title, laneNames(this.placed));
  }

  draw() {
    const top = Math.max(0, this.grid.scrollTop - OVERSCAN);
    const bottom = Math.min(
      this.height,
      this.grid.scrollTop + Math.max(this.grid.clientHeight, innerHeight) + OVERSCAN,
    );
    const lineAt = (y) => firstWhere(this.lines.length, (at) => this.lines[at].top + this.lines[at].height > y);
    const inSight = this.lines.slice(lineAt(top), lineAt(bottom) + 1);
    const current = this.lines[this.cursor];
    // The cursor's line stays even when it is scrolled away, since a screen reader is standing on it.
    this.keepOnly(new Set([...inSight, current]));
    const pictures = this.sides.map((side, column) =>
      svg(
        "g",
        { transform: `translate(${column * this.worldWidth} ${-top})` },
        ...drawLanes({
          world: this.worlds[side],
          x: this.placed.x,
          events: inSight.map((line) => line.row?.events[side]).filter(Boolean),
          yOf: (event) => this.lineOf.get(this.folding.rowOf.get(event)).top + LINE / 2,
          top,
          bottom,
          selected: side === this.side ? current.row?.events[side] : undefined,
        }),
      ),
    );
    const picture = svg("svg", { class: "picture", height: bottom - top, "aria-hidden": "true" }, ...pictures);
    picture.style.top = `${top}px`;
    this.picture?.remove();
    this.body.append((this.picture = picture));
    this.body.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", false);
    this.cell().setAttribute("aria-selected", true);
    this.grid.setAttribute("aria-activedescendant", this.cell().id);
  }

  // A line that is drawn already is left alone, and so is one that is selected, or the selection would be lost.
  keepOnly(wanted) {
    const selection = getSelection();
    for (const [line, element] of this.drawn) {
      if (wanted.has(line) || (!selection.isCollapsed && selection.containsNode(element, true))) continue;
      element.remove();
      this.drawn.delete(line);
    }
    let next = null;
    for (const line of [...new Set([...wanted, ...this.drawn.keys()])].sort((one, other) => other.index - one.index)) {
      if (!this.drawn.has(line)) this.drawn.set(line, this.body.insertBefore(this.element(line), next));
      next = this.drawn.get(line);
    }
  }

  cell() {
    const element = this.drawn.get(this.lines[this.cursor]);
    return element.querySelector(`[data-side="${this.side}"]`) ?? element.firstChild;
  }

  element(line) {
    const cell = (side, attributes, ...children) =>
      html(
        "div",
        {
          role: "gridcell",
          id: `${this.grid.id}-${line.row ? line.row.index : `at${line.index}`}-${side ?? "both"}`,
          "aria-selected": "false",
          "data-side": side,
          ...attributes,
        },
        ...children,
      );
    const across = (name, words) => [
      cell(undefined, { class: name, "aria-colspan": this.sides.length }, html("span", {}, words)),
    ];
    const cells = line.fold
      ? across("fold", foldWords(line.fold))
      : line.parting
        ? across("parting", "The worlds part here")
        : this.sides.map((side) => cell(side, ...this.contents(line.row, side)));
    const element = html(
      "div",
      {
        role: "row",
        class: classes({ line: true, wraps: line.wraps }),
        "aria-rowindex": line.index + 2,
        "data-line": line.index,
      },
      ...cells,
    );
    element.style.top = `${line.top}px`;
    return element;
  }

  contents(row, side) {
    const [event, world] = [row.events[side], this.worlds[side]];
    if (!event) return [{ class: "absent", "aria-label": `${world.title}: nothing at this step` }];
    const twin = this.worlds[1 - side]?.events[event.twin];
    const sign = twin ? "moved" : side ? "added" : "removed";
    const flags = {
      event: true,
      [event.mark]: true,
      [sign]: row.differs,
      witness: event.witness,
      warning: event.warning,
      key: row.key || !this.folding.notable.size,
    };
    const remarks = [
      MARKS[event.mark].name,
      ...tagsOf(event),
      ...(twin ? [`in the other world at ${timeWords(twin.ns)}`] : row.differs ? ["differs from the other world"] : []),
    ];
    const tags = tagsOf(event).flatMap((tag) => [
      " ",
      html("span", { class: classes({ tag: true, [tag]: ["witness", "again"].includes(tag) }) }, tag),
    ]);
    return [
      {
        class: classes(flags),
        "aria-label": `${timeWords(event.ns)}, ${event.actor} ${event.words}; ${remarks.join(", ")}`,
      },
      html("span", { class: "time" }, event.label),
      html(
        "span",
        { class: "words" },
        html("bdi", { class: "actor" }, event.actor),
        " ",
        html("bdi", {}, event.words),
        ...tags,
      ),
    ];
  }

  press(event) {
    const page = Math.floor(this.grid.clientHeight / LINE) - 3;
    const action = {
      ArrowDown: () => this.move(this.cursor + 1),
      ArrowUp: () => this.move(this.cursor - 1),
      PageDown: () => this.move(this.cursor + page),
      PageUp: () => this.move(this.cursor - page),
      Home: () => this.move(0),
      End: () => this.move(this.lines.length - 1),
      ArrowLeft: () => this.move(this.cursor, 0),
      ArrowRight: () => this.move(this.cursor, this.worlds.length - 1),
      Enter: () => this.unfold(),
      " ": () => this.unfold(),
      n: () => this.seek((each) => each.key, 1),
      p: () => this.seek((each) => each.key, -1),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
    this.onUse(this);
  }

  click({ target }) {
    const cell = target.closest("[role=gridcell]");
    if (!cell) return;
    this.move(Number(cell.parentElement.dataset.line), Number(cell.dataset.side ?? this.side));
    this.unfold();
    this.onUse(this);
  }

  unfold() {
    const { fold } = this.lines[this.cursor];
    if (!fold) return;
    this.folding.reveal(fold);
    this.show(fold[0]);
  }

  // Go to the next event that passes a test, in either direction and round the end. Say whether there was one.
  seek(test, step) {
    const [line, { rows }] = [this.lines[this.cursor], this.folding];
    const from = line.row?.index ?? (line.parting ?? line.fold[0]).index - (step > 0);
    for (let moved = 1; moved <= rows.length; moved++) {
      const row = rows.at((from + moved * step) % rows.length);
      const side = [this.side, ...this.worlds.keys()].find((each) => row.events[each] && test(row.events[each]));
      if (side === undefined) continue;
      this.show(row, side);
      return true;
    }
    return false;
  }

  show(row, side = this.side) {
    this.folding.reveal([row]);
    if (this.lineOf.get(row).fold) this.layOut();
    this.move(this.lineOf.get(row).index, side, 3 * LINE);
  }

  move(index, side = this.side, margin = 0) {
    const turned = side !== this.side;
    this.side = side;
    this.cursor = Math.max(0, Math.min(this.lines.length - 1, index));
    if (turned && this.narrow) this.layOut();
    const line = this.lines[this.cursor];
    const room = this.grid.clientHeight - this.head.offsetHeight;
    this.grid.scrollTop = Math.min(
      line.top - margin,
      Math.max(this.grid.scrollTop, line.top + line.height + margin - room),
    );
    this.draw();
    if (line.row) this.onSelect(this.worlds[side], this.latest(line.row, side), line.row.events[side]);
  }

  // A world's last event at or before a row.
  latest(row, side) {
    return this.folding.rows.slice(0, row.index + 1).findLast((each) => each.events[side])?.events[side];
  }
}

function tagsOf(event) {
  const lag =
    event.sent &&
    event.ns > event.sent.ns &&
    (event.key || event.witness) &&
    `lag ${briefTime(event.ns - event.sent.ns)}`;
  return [
    event.again && "again",
    event.copy && !event.again && "copy",
    event.corrupted && "changed",
    lag,
    event.witness && "witness",
  ].filter(Boolean);
}
