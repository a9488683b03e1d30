// Which lines the timeline shows. A row pairs one event of each world; a fold stands for a run of rows.

const FEWEST_FOLDED = 2;
const MOST_UNFOLDED = 20;
const DIFFERENCES_SHOWN = 6;

class Folding {
  constructor(worlds, pairs) {
    this.rows = pairs.map(([pair, alike], index) => {
      const events = pair.map((at, side) => worlds[side].events[at]);
      const logs = events.some((event) => event?.mark === "log"); // which may hold anything, such as an address
      return {
        index,
        events,
        differs: !alike && !logs,
        logsDiffer: !alike && logs,
        moved: events.some((event) => event?.twin !== undefined),
        key: events.some((event) => event?.key),
      };
    });
    this.rowOf = new Map(this.rows.flatMap((row) => row.events.filter(Boolean).map((event) => [event, row])));
    const differing = this.rows.filter((row) => row.differs);
    this.parting = differing[0];
    const notable = [...this.rows.filter((row) => row.key), ...differing.slice(0, DIFFERENCES_SHOWN)];
    const sources = notable.flatMap((row) => row.events.filter((event) => event?.key && event.sent));
    this.notable = new Set([...notable, ...sources.map((event) => this.rowOf.get(event.sent))]);
    this.canFold = this.notable.size > 0 && this.rows.length > MOST_UNFOLDED;
    this.showAll(!this.canFold);
  }

  showAll(all) {
    this.open = new Set(all ? this.rows : this.notable);
  }

  reveal(rows) {
    for (const row of rows) this.open.add(row);
  }

  lines() {
    const lines = [];
    let hidden = [];
    const flush = () => {
      lines.push(...(hidden.length < FEWEST_FOLDED ? hidden.map((row) => ({ row })) : [{ fold: hidden }]));
      hidden = [];
    };
    for (const row of this.rows) {
      if (!this.open.has(row)) {
        hidden.push(row);
        continue;
      }
      flush();
      if (row === this.parting) lines.push({ parting: row });
      lines.push({ row });
    }
    flush();
    return lines;
  }
}

function foldWords(rows) {
  const differing = rows.filter((row) => row.differs).length;
  const amount = `Show ${counted(rows.length, "more step")}`;
  if (rows[0].events.length === 1) return amount;
  if (differing) return `${amount}, ${differing.toLocaleString("en")} differing`;
  return `${amount}, alike in both worlds${rows.some((row) => row.logsDiffer) ? " but for their logs" : ""}`;
}
