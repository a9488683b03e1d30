// Reading the page's data, and joining each case's panels to one another.

const DATA = JSON.parse(document.getElementById("data").textContent);
const OUTSIDE = 1;

// Turn indices into references, and times into BigInt.
function linked(world) {
  const events = world.events.map((event, index) => ({ ...event, index, ns: BigInt(event.ns), receipts: [] }));
  for (const event of events) {
    event.actor = DATA.lanes[event.mark === "append" ? (event.writer ?? OUTSIDE) : event.lane];
    event.sent = events[event.source];
    event.sent?.receipts.push(event);
  }
  return { ...world, events, spans: events.filter((event) => "until" in event) };
}

function isFault(event) {
  return "draw" in event.facts;
}

function lanesOf(worlds) {
  const used = new Set([
    TRUTH,
    ...worlds.flatMap((world) => [
      ...Object.keys(world.follows).map(Number),
      ...world.events.map((event) => event.lane),
    ]),
  ]);
  return DATA.lanes.map((name, id) => ({ id, name, process: id > OUTSIDE })).filter((lane) => used.has(lane.id));
}

function describe(panel, world, event) {
  if (!event)
    return panel.replaceChildren(html("p", { class: "quiet" }, `${world.title}: nothing happens at this step.`));
  const lag = event.sent ? [["lag", timeWords(event.ns - event.sent.ns)]] : [];
  const facts = [["time", timeWords(event.ns)], ...lag, ...Object.entries(event.facts)];
  panel.replaceChildren(
    html(
      "p",
      { class: "chosen" },
      icon(markPath(event.mark, [[0, 0]])),
      html("span", {}, html("b", {}, event.actor), " ", html("bdi", {}, event.words)),
    ),
    html("dl", {}, ...facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
  );
}

function offerControls(find, timeline, folding) {
  const [all, text, status] = [".all input", ".find input", ".find output"].map(find);
  find(".all").hidden = !folding.canFold;
  all.addEventListener("change", () => {
    folding.showAll(all.checked);
    const { row } = timeline.lines[timeline.cursor];
    if (row) folding.reveal([row]);
    timeline.layOut();
    timeline.move(timeline.cursor, timeline.side, 3 * LINE);
  });
  text.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key !== "Enter") return;
    const wanted = text.value.trim().toLowerCase();
    const holds = (event) =>
      [`${event.actor} ${event.words}`, ...Object.values(event.facts)].some((each) =>
        each.toLowerCase().includes(wanted),
      );
    const found = timeline.seek(holds, shiftKey ? -1 : 1);
    status.textContent = found
      ? counted(folding.rows.filter((row) => row.events.some((event) => event && holds(event))).length, "step")
      : "no match";
  });
  find(".turn").addEventListener("click", () => timeline.move(timeline.cursor, 1 - timeline.side));
}

function start(section) {
  const shown = DATA.cases[section.dataset.case];
  if (!shown || section.querySelector(".explorer")) return;
  section.querySelector(".worlds").append(document.getElementById("explorer").content.cloneNode(true));
  const find = (selector) => section.querySelector(selector);
  const worlds = shown.worlds.map((at) => linked(DATA.worlds[at]));
  for (const at of shown.missed) worlds[0].events[at].key = true;
  const [lanes, folding] = [lanesOf(worlds), new Folding(worlds, shown.rows)];

  const goTo = (world, ns) => {
    const through = firstWhere(world.events.length, (at) => world.events[at].ns > ns);
    const party = knowledge.party.value;
    timeline.show(folding.rowOf.get(world.events[through - 1]) ?? folding.rows[0], worlds.indexOf(world));
    knowledge.party.value = party;
    knowledge.look(world, through, ns);
    clock.point(ns);
  };
  const knowledge = new Knowledge(
    find(".knowledge"),
    lanes,
    worlds.find((world) => !world.events.some(isFault)),
    goTo,
  );
  const clock = new Clock(find(".clock"), worlds, lanes, goTo);
  const timeline = new Timeline(filled(find(".timeline"), { id: `steps-${section.dataset.case}` }, []), {
    worlds,
    lanes,
    folding,
    onSelect(world, latest, event) {
      describe(find(".details"), world, event);
      knowledge.look(world, (latest?.index ?? -1) + 1, latest?.ns ?? 0n, event);
      clock.point(latest?.ns ?? 0n);
    },
    onLayout({ narrow, side }) {
      find(".turn").hidden = !narrow;
      find(".turn").textContent = side ? "Show the calm world" : "Show the faulted world";
    },
  });
  offerControls(find, timeline, folding);
  find(".legend").append(...legend(worlds));

  const { events } = worlds.at(-1);
  const first = events.find((event) => event.mark === "wrong") ?? events.find(isFault);
  timeline.show(folding.rowOf.get(first) ?? folding.rows[0]);
}

function choose(number) {
  for (const section of document.querySelectorAll("[data-case]")) {
    section.hidden = section.dataset.case !== number;
    if (!section.hidden) start(section);
  }
}

async function copy(button) {
  const code = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // the browser keeps its clipboard to itself, so the reader copies
  }
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
}

for (const button of document.querySelectorAll(".copy")) button.addEventListener("click", () => copy(button));
document.querySelector(".chooser")?.addEventListener("change", ({ target }) => choose(target.value));
choose(document.querySelector(".chooser :checked")?.value ?? "0");
