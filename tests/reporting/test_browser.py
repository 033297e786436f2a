"""The pages in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from effnet.reporting.report import write_report
from tests.reporting.made_up import answers, details_of, write_run, write_study
from tests.runs import train

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
HOSTILE = ["<img src=x onerror=alert(1)>", "\"'><script>alert(2)<!-- {{ 7*7 }} $\\frac$ &amp; 猫"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH, such as Debian's package chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@contextmanager
def opened(browser, path):
    """Fails on any request, message, dialog, broken picture or sideways scrolling. The page's own policy is off."""
    events = []
    with browser.new_context(offline=True, bypass_csp=True) as context:
        page = context.new_page()
        page.on("request", lambda each: each.url.startswith(("data:", path.as_uri())) or events.append(each.url))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        yield page
        assert page.evaluate("[...document.images].every(each => each.naturalWidth) && document.scripts.length == 1")
        for width in 1280, 400:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not events


def column(page, table, number):
    return page.locator(f"{table} tbody tr:not([hidden]) > :nth-child({number})").all_text_contents()


def test_the_names_of_classes_files_and_runs_stay_text(browser, colours, tmp_path):
    for split in "train", "val":
        for colour, name in zip(("red", "green"), HOSTILE, strict=True):
            (folder := tmp_path / "data" / split / name).mkdir(parents=True)
            for path in (colours / split / colour).iterdir():
                shutil.copy(path, folder / f"{HOSTILE[1]}{path.name}")
    train(tmp_path / "data", out := tmp_path / HOSTILE[0], {"logging.report": True, "schedule.epochs": 1})
    with opened(browser, out / "report.html") as page:
        assert page.text_content("h1") == HOSTILE[0]
        assert sorted(column(page, ".by-class", 1)) == sorted(column(page, ".matrix", 1)) == sorted(HOSTILE)
        assert HOSTILE[1] in page.locator(".mistake small").first.text_content()


@pytest.mark.parametrize("classes", [100, 1000])
def test_many_classes_give_a_small_matrix_and_a_table_to_search_and_sort(browser, tmp_path, classes):
    names = [f"class {number}" for number in range(classes)]
    write_report([write_run(tmp_path / "run", details=details_of(names, *answers(classes)))], tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert len(column(page, ".matrix", 1)) == 20 and sorted(column(page, ".by-class", 1)) == sorted(names)
        page.click(".by-class th >> nth=0")
        assert column(page, ".by-class", 1) == names
        page.fill("input", "ASS 99")
        assert column(page, ".by-class", 1) == [name for name in names if name.startswith("class 99")]


def test_runs_are_ranked_with_the_settings_that_differ_beside_a_study(browser, tmp_path):
    write_run(tmp_path / "a", top1=9.5), write_run(tmp_path / HOSTILE[0], {"optimizer.lr": 0.5, "name": "x"}, top1=70)
    write_study(tmp_path / "study", title=HOSTILE[1], notes=HOSTILE)
    write_report([tmp_path], tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert column(page, "#results", 1) == [HOSTILE[0], "a"]
        assert page.locator("#differing td").all_text_contents() == ["optimizer.lr", "0.5", "0.016"]
        assert page.locator(".study h2, .study li").all_text_contents() == [HOSTILE[1], *HOSTILE]
    with browser.new_context(offline=True) as context:  # The page's policy lets its own script run.
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.click(".study th >> nth=1")
        assert column(page, ".study", 2) == ["9.5", "385,814,752", ""]
