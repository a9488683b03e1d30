"""Finding one's way about the page, in real Chromium."""

import logging

import pytest

import elsewhen as ew
from tests.page.subjects import HOSTILE, SPELT, counter, orders, shipping, totals
from tests.page.test_browser import here, knowledge, press

IS_IN_SIGHT = """(node) => {
  const { left, top, bottom } = node.getBoundingClientRect();
  return [top + 2, bottom - 2].every((y) => node.contains(document.elementFromPoint(left + 8, y)));
}"""


@pytest.fixture(scope="module")
def search():
    return ew.explore(orders, budget=20, max_failures=2)


@pytest.fixture
def long_page(show):
    subject, draws = shipping(50)
    page = show(ew.replay(subject, draws), subject, height=560)
    page.get_by_label("Every step").evaluate("(box) => box.click()")
    return page


def in_sight(page, selector):
    return here(page, selector).evaluate(IS_IN_SIGHT)


def chosen(page):
    """The failure that the chooser marks, and the pin that is shown."""
    return int(page.locator(".chooser :checked").get_attribute("value")), here(page, ".command pre").inner_text()


def test_after_back_the_chooser_and_the_pin_are_of_one_failure(show, search):
    page = show(search)
    page.get_by_role("radio").last.check()
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector(".explorer:visible")
    assert chosen(page) == (1, search.failures[1].pin)
    page.go_back()
    page.wait_for_selector("[data-case='0']:visible")
    assert chosen(page) == (0, search.failures[0].pin)


def test_a_link_leads_to_one_failure(show, search):
    page = show(search)
    link = page.locator(".chooser a").last.evaluate("(link) => link.href", timeout=2000)
    for address, number in ((link, 1), (link.replace("failure-2", "failure-9"), 0)):
        page.goto("about:blank")
        page.goto(address)
        assert chosen(page) == (number, search.failures[number].pin)
        assert here(page, ".timeline").is_visible()


def test_the_cursor_stays_in_the_window(long_page):
    here(long_page, ".timeline").evaluate("(grid) => grid.focus({ preventScroll: true })")
    for key in ("End", "PageUp", "Home", "PageDown", "n"):
        long_page.keyboard.press(key)
        assert in_sight(long_page, "[aria-selected=true]"), key


def test_a_search_hit_is_in_the_window(long_page):
    long_page.get_by_role("searchbox").fill("ship(49)")
    long_page.keyboard.press("Enter")
    assert "ship(49)" in here(long_page, "[aria-selected=true]").inner_text()
    assert in_sight(long_page, "[aria-selected=true]")


def test_a_clicked_step_and_its_detail_are_both_in_the_window(long_page):
    here(long_page, ".timeline").evaluate("(grid) => scrollBy(0, grid.getBoundingClientRect().top - 300)")
    long_page.mouse.click(1000, 530)
    assert in_sight(long_page, "[aria-selected=true]")
    assert in_sight(long_page, ".details .chosen")


def test_text_can_be_selected_and_stays_so(long_page):
    press(long_page, "Home")
    here(long_page, ".timeline").scroll_into_view_if_needed()
    first, last = (here(long_page, ".event[data-side='1'] .words").nth(at).bounding_box() for at in (0, 2))
    for end, lines in ((first, 1), (last, 3)):
        long_page.evaluate("getSelection().empty()")
        long_page.mouse.move(first["x"] + 1, first["y"] + 8)
        long_page.mouse.down()
        long_page.mouse.move(end["x"] + end["width"] - 2, end["y"] + 8, steps=3)
        long_page.mouse.up()
        selected = long_page.evaluate("String(getSelection())")
        assert selected.startswith("shop appends Placed(order=0) to orders")
        assert len(selected.strip().splitlines()) == lines
    here(long_page, ".timeline").evaluate("""async (grid) => {
        grid.scrollTop = 3000;
        for (const _ of "ab") await new Promise(requestAnimationFrame);
    }""")
    assert long_page.evaluate("String(getSelection())") == selected


def test_a_lost_update_is_the_changed_write_and_the_other_has_only_moved(show):
    pause = ew.FaultDraw("pause", process="a", op="append", params={"by_ns": 2 * 10**9})
    page = show(ew.replay(counter, [pause]), counter)
    assert here(page, ".facts dt").all_inner_texts() == ["Changed", "Put off"]
    assert here(page, ".facts dd").first.inner_text() == "b appends Set(n=1) to counter (with no fault, n=2)"
    assert here(page, ".added.append .words").all_inner_texts() == ["b appends Set(n=1) to counter"]
    assert here(page, ".removed.append .words").all_inner_texts() == ["b appends Set(n=2) to counter"]
    assert here(page, ".moved .words").all_inner_texts() == ["a appends Set(n=1) to counter"] * 2


def test_lines_that_differ_show_the_field_that_does(show):
    page = show(ew.replay(totals, [ew.FaultDraw("crash_after")]), totals)
    assert here(page, ".facts dd").first.inner_text().endswith("[total=20]")
    row = here(page, ".line:has(.removed)").first
    assert [text.split()[-1] for text in row.locator(".words").all_inner_texts()] == ["[total=21]", "[total=31]"]


def test_a_stale_read_is_marked_and_is_a_gap_in_knowledge(show):
    page = show(ew.replay(counter, [ew.FaultDraw("stale", process="b")]), counter)
    row = here(page, ".line:has(.stale)")
    assert row.locator(".words").all_inner_texts() == [
        "b reads counter: Set(n=1)",
        "b reads counter: nothing (stale: truth also has Set(n=1))",
    ]
    row.locator(".stale").click()
    assert 'counter:1 Set {"n":1}' in here(page, ".details").inner_text()
    assert "missed by a stale read at 1s" in knowledge(page)[0]
    press(page, "ArrowLeft")
    assert "read at 1s" in knowledge(page)[0]


def test_a_log_record_stays_text_and_does_not_part_the_worlds(show):
    log, worlds = logging.Logger("shop"), []
    log.addHandler(logging.NullHandler())

    def subject(world):
        async def work():
            log.warning("world %d: %s", len(worlds), HOSTILE)
            world.effect("send", str)()

        worlds.append(None)
        world.spawn("app", work)
        world.run()
        raise AssertionError

    page = show(ew.replay(subject, [ew.FaultDraw("crash_after")]), subject)
    logs = here(page, ".event.log[data-side='1']")
    assert logs.first.locator(".words").inner_text().startswith("app/work#0 logs WARNING shop: world 1: </script><img")
    assert logs.first.bounding_box()["y"] < here(page, ".parting").bounding_box()["y"]
    logs.last.click()
    assert SPELT in here(page, ".details").inner_text()
    assert page.locator("img").count() == 0
