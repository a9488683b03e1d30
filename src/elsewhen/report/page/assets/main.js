// Reading the page's data, and joining each case's panels to one another.

const DATA = JSON.parse(document.getElementById("data").textContent);
const OUTSIDE = 1;

// Turn indices into references, and times into BigInt.
function linked(world, remarks) {
  const events = world.events.map((event, index) => ({ ...event, index, ns: BigInt(event.ns), receipts: [] }));
  for (const event of events) {
    const process = DATA.lanes[event.mark === "append" ? (event.writer ?? OUTSIDE) : event.lane];
    event.actor = event.strand ? `${process}/${event.strand}` : process;
    event.words += remarks[event.index]?.fields ?? "";
    event.twin = remarks[event.index]?.twin;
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
    return panel.replaceChildren(html("p", { class: "quiet" }, `${world.title}: it has no step on this line.`));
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

// Once the reader moves about, the step's panel follows the window, and the window follows the cursor.
function keepInSight(panel, cell) {
  panel.classList.add("follows");
  const { top, bottom } = cell.getBoundingClientRect();
  const floor = innerHeight - panel.offsetHeight - LINE / 2;
  const by = top < 0 ? top - LINE : Math.min(top, Math.max(0, bottom - floor));
  if (by) scrollBy(0, Math.ceil(by));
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
    if (found) timeline.onUse(timeline);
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
  const worlds = shown.worlds.map((at, side) => linked(DATA.worlds[at], shown.remarks[side]));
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
    onUse: (used) => keepInSight(find(".step"), used.cell()),
    onLayout({ narrow, side }) {
      find(".turn").hidden = !narrow;
      find(".turn").textContent = side ? "Show the calm world" : "Show the faulted world";
    },
  });
  offerControls(find, timeline, folding);
  find(".legend").append(...legend(worlds, folding.rows));

  const { events } = worlds.at(-1);
  const first = events.find((event) => event.mark === "wrong") ?? events.find(isFault);
  timeline.show(folding.rowOf.get(first) ?? folding.rows[0]);
}

// The address alone says which failure is shown, so that links, reloading, Back and the chooser cannot disagree.
function followAddress() {
  const sections = [...document.querySelectorAll("[data-case]")];
  const chosen = sections[Number(/^#failure-(\d+)$/.exec(location.hash)?.[1]) - 1] ?? sections[0];
  for (const section of sections) section.hidden = section !== chosen;
  for (const radio of document.querySelectorAll(".chooser input")) radio.checked = radio.value === chosen.dataset.case;
  start(chosen);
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
document.querySelector(".chooser")?.addEventListener("change", ({ target }) => {
  location.hash = `failure-${Number(target.value) + 1}`;
  followAddress();
});
for (const name of ["hashchange", "pageshow"]) addEventListener(name, followAddress);
followAddress();
