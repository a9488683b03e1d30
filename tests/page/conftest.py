import shutil

import pytest

import elsewhen as ew

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an event loop running in this thread."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield launched
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Write a page and open it from its file. It must ask for nothing else, and log nothing."""
    pages, noise = [], []

    def opened(found, subject=None, *, width=1280, height=900, **options):
        path = tmp_path / f"{len(pages)}.html"
        ew.write_page(found, path, subject=subject)
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        pages.append(page)
        page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", noise.append)
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.evaluate("async () => { for (const _ of 'abc') await new Promise(requestAnimationFrame) }")
        page.noise = noise
        return page

    yield opened
    for page in pages:
        page.close()
    assert noise == []
