"""The page in real Chromium."""

import re
from contextlib import suppress

import pytest

import elsewhen as ew
from bench.corpus import zombie_row
from elsewhen.report.page import data
from tests.page.subjects import HOSTILE, HUGE, SPELT, hostile, ledger, orders, safe_orders, sample, shipping
from tests.subjects import CRASH

CONTRASTS = """() => {
  const light = (colour) => {
    const linear = (n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = colour.match(/[\\d.]+/g).map((n) => linear(n / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  return [...document.querySelectorAll("body *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((each) => each.data?.trim()))
    .map((node) => [light(getComputedStyle(node).color), light(behind(node))])
    .map((pair) => [Math.max(...pair) / Math.min(...pair), pair[0] > pair[1]]);
}"""


@pytest.fixture(scope="module")
def search():
    return ew.explore(orders, budget=200, max_failures=2)


@pytest.fixture(scope="module")
def cold_chain():
    scenario = ew.load_scenario(sample("cold_chain"))
    late = ew.FaultDraw("delay", process="pharmacy", event="probe-b-withdrawn", params={"by_ns": 300 * 10**9})
    return ew.replay(scenario, [late]), scenario


def here(page, selector):
    return page.locator(f"[data-case]:visible {selector}")


def spoken(page):
    """What a screen reader is told of the cell at the cursor."""
    cell = page.locator(f"#{here(page, '.timeline').get_attribute('aria-activedescendant')}")
    return cell.get_attribute("aria-label") or cell.inner_text()


def press(page, *keys):
    here(page, ".timeline").focus()
    for key in keys:
        page.keyboard.press(key)
    return spoken(page)


def knowledge(page, time=None):
    if time is not None:
        here(page, ".knowledge input").fill(time)
        page.keyboard.press("Enter")
    return here(page, ".records tbody tr").all_inner_texts()


def test_the_cause_is_on_the_first_screen(show, search):
    page = show(search, orders)
    headline = "“each order is charged once” fails\nwhen worker crashes just after calling charge(0)"
    assert here(page, "h1").inner_text() == headline
    assert "charge(order)" in here(page, ".facts").inner_text()
    assert here(page, ".head b").all_inner_texts() == ["Calm world", "Failing world"]
    assert here(page, ".lane-names text").all_text_contents() == ["truth", "worker"] * 2
    extra = here(page, ".added .words")
    assert [text.split()[1] for text in extra.all_inner_texts()] == [
        "crashes",
        "restarts",
        "receives",
        "reads",
        "calls",
    ]
    assert here(page, ".parting").bounding_box()["y"] < extra.first.bounding_box()["y"]
    assert extra.last.inner_text() == "worker calls charge(0) again"
    assert extra.last.bounding_box()["y"] < 900


def test_each_lag_line_runs_from_its_record_of_truth_to_its_receipt(show):
    page = show(ew.replay(orders, [CRASH]), orders)
    ends = page.evaluate("""() => [...document.querySelectorAll(".picture g:last-child .lag")].map((line) =>
        [0, line.getTotalLength()].map((along) => {
            const { x, y } = line.getPointAtLength(along).matrixTransform(line.getScreenCTM());
            return document.elementFromPoint(x, y).closest("[role=gridcell]").ariaLabel;
        }))""")
    assert [(start.split()[2], end.split()[2]) for start, end in ends] == [("appends", "receives")] * 2
    assert [end.split(",")[0] for _, end in ends] == ["0s", "1s"]
    assert all("order=0" in each for pair in ends for each in pair)


def test_marks_differ_in_shape(show):
    draws = [CRASH, ew.FaultDraw("pause", op="read"), ew.FaultDraw("delay", event="orders:2")]
    shapes = show(ew.replay(orders, draws)).locator(".legend .mark")
    marks = shapes.evaluate_all("(paths) => paths.map((path) => [path.classList[1], path.getAttribute('d')])")
    assert {name for name, _ in marks} == {"append", "receive", "read", "call", "fault", "crash", "pause", "restart"}
    assert len({shape for _, shape in marks}) == len(marks)


def test_every_fault_of_a_long_world_is_in_sight(show):
    bug = zombie_row.BUG
    page = show(ew.replay(bug.buggy, bug.draws), bug.buggy)
    assert here(page, ".event.fault").count() == here(page, ".facts li").count() == 3


def test_the_witness_is_lit_and_the_decider_lacks_it(show, cold_chain):
    page = show(*cold_chain)
    assert [text.split()[1] for text in here(page, ".event.witness .words").all_inner_texts()] == [
        "appends",
        "receives",
    ]
    assert here(page, ".picture .lag.lit").count() == 1
    assert "wrong decision" in spoken(page)
    assert re.search(r"probe-b-withdrawn.*not yet; arrives at 1h 3m 14\.", knowledge(page)[0], re.DOTALL)
    assert "never sent to it" in knowledge(page)[-1]
    assert "received at 1h 3m" in knowledge(page, "1h 5m")[0]
    assert not any("withdrawn" in row for row in knowledge(page, "3479.999999999"))
    assert knowledge(page, "0") == []
    knowledge(page, "soon")
    assert "Write a time such as" in here(page, ".knowledge output").inner_text()


def test_the_true_time_axis_chooses_a_time(show, cold_chain):
    page = show(*cold_chain)
    strip = here(page, ".clock svg").last
    tick = strip.get_by_text("20m", exact=True).bounding_box()
    strip.click(position={"x": tick["x"] + tick["width"] / 2 - strip.bounding_box()["x"], "y": 10})
    assert re.match("19m 5|20m", here(page, ".knowledge input").input_value())
    assert len(knowledge(page)) == 1


def test_a_crash_forgets(show):
    page = show(ew.replay(orders, [CRASH]), orders)
    assert "lost in the crash" in knowledge(page)[0]
    press(page, "ArrowUp", "ArrowUp")
    assert "had 1 and lacked 9" in here(page, ".knowledge output").inner_text()


def test_a_write_whose_answer_was_lost_is_not_known(show):
    def writer(world):
        def write():
            world.store.append("notes", ew.Event("First"))
            with suppress(ew.Unavailable):
                world.store.append("notes", ew.Event("Second"))

        world.spawn("writer", write)
        world.run()

    page = show(ew.replay(writer, [ew.FaultDraw("lost_ack", event="Second")]))
    assert [row.split("\t")[-1] for row in knowledge(page)] == ["wrote it, but is never told so", "wrote it"]


def test_the_keyboard_alone_is_enough(show, search):
    page = show(search, orders)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert "gets an error" in here(page, "h1").inner_text()
    page.keyboard.press("ArrowLeft")
    for _ in range(3):
        page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.role") == "grid"
    assert spoken(page) == "0s, worker crashes; crash, differs from the other world"
    assert press(page, "ArrowLeft") == "Calm world: nothing at this step"
    assert press(page, "ArrowRight", "n").startswith("1s, worker restarts")
    assert press(page, "p").startswith("0s, worker crashes")
    assert "Show 9 more steps, alike in both worlds" in press(page, "Home", "ArrowDown")
    assert "appends Placed(order=1)" in press(page, "Enter")
    assert '{"order":1}' in here(page, ".details").inner_text()
    here(page, ".copy").press("Enter")
    assert page.evaluate("String(getSelection())").strip() == search.failures[0].pin


def test_every_control_has_a_name_and_every_id_is_unique(show, search):
    page = show(search, orders)
    page.get_by_role("radio").last.check()
    nameless = r"- (button|textbox|searchbox|combobox|checkbox|radio|grid|gridcell|img)(?! \")\b"
    assert not re.search(nameless, page.locator("main").aria_snapshot())
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map((node) => node.id)")
    assert len(ids) == len(set(ids))


def test_a_narrow_window_shows_one_world_at_a_time(show, search):
    page = show(search, orders, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert here(page, ".head b").all_inner_texts() == ["Failing world"]
    page.get_by_role("button", name="Show the calm world").click()
    assert here(page, ".head b").all_inner_texts() == ["Calm world"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_contrast(show, cold_chain, scheme):
    contrasts = show(*cold_chain, color_scheme=scheme).evaluate(CONTRASTS)
    assert min(ratio for ratio, _ in contrasts) >= 4.5
    assert contrasts[0][1] == (scheme == "dark")


def test_ten_thousand_events_are_all_reachable_and_few_are_drawn(show):
    subject, draws = shipping(2500)
    page = show(ew.replay(subject, draws))
    assert "calls ship(2494) again" in here(page, ".timeline").inner_text()
    page.get_by_label("Every step").check()
    assert int(here(page, ".timeline").get_attribute("aria-rowcount")) > 10_000
    assert "order=0" in press(page, "Home")
    assert "order=2499" in press(page, "End")
    page.get_by_role("searchbox").fill("SHIP(1234)")
    page.keyboard.press("Enter")
    assert spoken(page).startswith("5m 8.5s, warehouse calls ship(1234)")
    cell, frame = (here(page, each).bounding_box() for each in ("[aria-selected=true]", ".timeline"))
    assert frame["y"] < cell["y"] < frame["y"] + frame["height"]
    assert page.locator("*").count() < 3000


def test_a_hundred_processes_fit_the_window(show):
    def crowd(world):
        for number in range(100):
            world.spawn(f"reader-{number}", world.store.subscribe, "news", lambda record: None)
        world.store.append("news", ew.Event("Told"))
        world.run()
        raise AssertionError

    page = show(ew.replay(crowd, [ew.FaultDraw("crash", process="reader-50")]), crowd)
    assert "the calm world fails too" in here(page, ".facts").inner_text()
    assert here(page, ".lane-names text").all_text_contents() == ["truth", "reader-50"] * 2
    page.get_by_label("Every step").check()
    assert here(page, ".picture .lane").count() == 101
    assert here(page, ".words").last.bounding_box()["x"] < 700


def test_past_the_limit_it_says_so_and_keeps_the_cause(show, monkeypatch):
    monkeypatch.setattr(data, "MOST_EVENTS", 40)
    subject, draws = shipping(50)
    page = show(ew.replay(subject, draws), subject)
    assert "Of 203 events, the first 40 are shown" in here(page, ".notice").inner_text()
    assert "calls ship(44) again" in here(page, ".timeline").inner_text()
    assert "incomplete" in here(page, ".knowledge output").inner_text()


def test_big_numbers_are_exact(show):
    page = show(ew.replay(ledger, [ew.FaultDraw("delay", params={"by_ns": HUGE})]))
    assert press(page, "End").startswith("2501h 59m 59.254740993s, reader receives")
    assert f'{{"cents":{HUGE}}}' in here(page, ".details").inner_text()
    assert "not yet" in knowledge(page, f"{HUGE - 1}ns")[0]
    assert "received" in knowledge(page, f"{HUGE}ns")[0]


def test_markup_stays_text(show):
    page = show(ew.explore(hostile, budget=20), hostile)
    press(page, "Home")
    assert page.title() == f"FAIL: {SPELT}"
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    for selector in (".facts", ".timeline", ".details", ".knowledge", ".verdicts"):
        assert "</script><img" in here(page, selector).inner_text()
    assert not set(page.locator("body").text_content()) & set(HOSTILE[-3:])


def test_the_policy_refuses_any_other_script_or_style(show):
    page = show(ew.replay(orders))
    page.evaluate("document.body.setAttribute('style', 'display: none')")
    assert page.locator("h1").is_visible()
    refusal = page.evaluate("() => { try { document.body.innerHTML = 'gone' } catch (error) { return error.name } }")
    assert refusal == "TypeError"
    assert page.noise
    page.noise.clear()


def test_a_pass_shows_the_calm_world_and_what_was_never_tried(show):
    page = show(ew.explore(safe_orders, faults=["crash_after", "reject"], budget=1, strategy="exhaustive"))
    assert here(page, "h1").inner_text() == "Nothing broke\nin 1 faulted world"
    assert here(page, ".head b").all_inner_texts() == ["Calm world"]
    rows = page.locator(".search tbody tr").all_inner_texts()
    assert ["never faulted" in row for row in rows] == [True, True, False]
    assert "1 of 10" in rows[-1]


def test_a_world_with_no_event_says_so(show):
    page = show(ew.explore(lambda world: None))
    assert "Could not tell" in here(page, "h1").inner_text()
    assert "no event to show" in here(page, ".worlds").inner_text()


def test_the_story_reads_without_scripts(show, search):
    page = show(search, orders, java_script_enabled=False)
    assert "crashes just after calling charge(0)" in here(page, "h1").inner_text()
    assert here(page, ".command pre").inner_text() == search.failures[0].pin
