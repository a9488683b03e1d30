// What one process knew at one moment, beside what was true.

const MOST_RECORDS = 100;
const RANKS = { gap: 1, extra: 1, known: 2, apart: 3 };

// How a process stood towards each record of truth, once the first `through` events had happened.
function standings(world, party, through, ns, calm) {
  const past = world.events.slice(0, through);
  const born = past.findLast((event) => event.lane === party && event.mark === "crash")?.index ?? -1;
  const name = (record) => JSON.stringify([record.facts.stream, record.facts.id]);
  const unsent = (calm?.events ?? []).filter(
    (event) => event.mark === "append" && !event.receipts.some((receipt) => receipt.lane === party),
  );
  const notForIt = new Set(unsent.map(name));
  const follows = new Set(world.follows[party]);
  const reads = past.filter((event) => event.read && event.lane === party && event.index > born);
  const readsOf = new Map(reads.map((event) => [event.read[0], []]));
  for (const event of reads) readsOf.get(event.read[0]).push(event);
  return past
    .filter((event) => event.mark === "append")
    .map((record) => {
      const receipts = record.receipts.filter((receipt) => receipt.lane === party);
      const held = receipts.filter((receipt) => receipt.index > born && receipt.index < through);
      const coming = receipts.find((receipt) => receipt.index >= through);
      const standing = (state, words, time) => ({ record, state, words, time });
      if (held.some((receipt) => receipt.corrupted)) return standing("gap", "received with a field changed");
      if (held.length > 1) return standing("extra", `received ${held.length} times`);
      if (held.length) return standing("known", "received at", held[0].ns);
      const wrote = record.writer === party && record.index > born;
      if (wrote && record.told) return standing("known", "wrote it");
      const reaching = (reach) =>
        readsOf
          .get(record.facts.stream)
          ?.find(({ read: [, after, ...sizes] }) => record.version > after && record.version <= after + reach(...sizes));
      const read = reaching((returned) => returned);
      if (read) return standing("known", "read at", read.ns);
      if (wrote) return standing("gap", "wrote it, but is never told so");
      const stale = reaching((returned, missed) => returned + missed);
      if (stale) return standing("gap", "missed by a stale read at", stale.ns);
      if (receipts[0]?.index < born) return standing("gap", "received, then lost in the crash");
      if (coming?.ns === ns) return standing("gap", "not yet; later in this instant");
      if (coming) return standing("gap", "not yet; arrives at", coming.ns);
      if (!follows.has(record.facts.stream)) return standing("apart", "not subscribed");
      return notForIt.has(name(record))
        ? standing("apart", "never sent to it, fault or none")
        : standing("gap", "never receives it");
    });
}

class Knowledge {
  constructor(panel, lanes, calm, onTime) {
    Object.assign(this, { panel, calm });
    this.party = panel.querySelector("select");
    this.time = panel.querySelector("input");
    this.party.append(
      ...lanes.filter((lane) => lane.process).map((lane) => html("option", { value: lane.id }, lane.name)),
    );
    panel.hidden = !this.party.length;
    this.party.addEventListener("change", () => this.draw());
    this.time.addEventListener("change", () => {
      const ns = readTime(this.time.value);
      this.time.setAttribute("aria-invalid", ns === undefined);
      if (ns === undefined) this.say("Write a time such as 90, 1.5s or 24m 30s.");
      else onTime(this.world, ns);
    });
  }

  // The party follows the chosen event, if that is some process's.
  look(world, through, ns, event) {
    Object.assign(this, { world, through, ns });
    const actor = String(event?.writer ?? event?.lane);
    if ([...this.party.options].some((option) => option.value === actor)) this.party.value = actor;
    this.time.value = timeWords(ns);
    this.time.removeAttribute("aria-invalid");
    if (!this.panel.hidden) this.draw();
  }

  draw() {
    const { world, through } = this;
    const all = standings(world, Number(this.party.value), through, this.ns, this.calm);
    const amount = (...states) => all.filter(({ state }) => states.includes(state)).length;
    const [had, lacked] = [amount("known", "extra"), amount("gap")].map((number) => number.toLocaleString("en"));
    const partial = through > world.whole ? " Some earlier events are left out, so this is incomplete." : "";
    const name = this.party.selectedOptions[0].text;
    this.say(
      `${world.title}: truth held ${counted(all.length, "record")}. Of those, ${name} had ${had} and lacked ${lacked}.${partial}`,
    );
    const rank = ({ record, state }) => (record.witness ? 0 : RANKS[state]);
    const shown = all
      .reverse()
      .sort((one, other) => rank(one) - rank(other))
      .slice(0, MOST_RECORDS);
    shown.sort((one, other) => rank(one) - rank(other) || (rank(one) < 2 ? one.record.index - other.record.index : 0));
    const rows = shown.map(({ record, state, words, time }) =>
      html(
        "tr",
        { class: classes({ witness: record.witness }) },
        html("td", { class: "time" }, briefTime(record.ns)),
        html("td", {}, html("bdi", {}, record.words.replace(/^appends /, ""))),
        html("td", { class: `standing ${state}` }, words, time !== undefined && ` ${timeWords(time)}`),
      ),
    );
    const more =
      all.length > shown.length &&
      html(
        "tr",
        {},
        html("td", { colspan: 3, class: "quiet" }, `and ${counted(all.length - shown.length, "other record")}`),
      );
    this.panel.querySelector("tbody").replaceChildren(...rows, ...(more ? [more] : []));
    this.panel.querySelector(".records").hidden = !rows.length;
  }

  say(words) {
    this.panel.querySelector("output").textContent = words;
  }
}
