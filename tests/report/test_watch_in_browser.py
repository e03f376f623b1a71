"""The page of a watch in a real browser. Run with `-m browser`."""

import pytest
from browsing import chromium, new_page
from watches import make_alarm, make_watch

from mlflow_metricspec.report.watch.files import WATCH_PAGE_FILE, render_watch_files, replace_watch_files

pytestmark = pytest.mark.browser

SCRIPT = "<img src=x onerror=document.title='run'>"
NAMES = [SCRIPT, "דמי חבר", "客户收入", "unbroken" * 40]
STORIES = {
    "a year": {
        "count": 52,
        "alarms": [make_alarm(8, 9, 13), make_alarm(38, 40)],
        "worse": range(38, 52),
        "other_mix": range(20, 52),
        "moved": {"income": range(20, 52)},
        "unlabelled": [50, 51],
    },
    "awkward names": {
        "count": 2,
        "metrics": NAMES[:1],
        "columns": NAMES,
        "bins": [*NAMES, "(missing)"],
        "moved": dict.fromkeys(NAMES, (1,)),
        "alarms": [make_alarm(1, 1, drift=NAMES[3], psi_above=0.1)],
    },
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("story", STORIES)
def test_the_answers_fit_the_first_screen_and_nothing_is_wider_than_a_phone(browser, tmp_path, story):
    watch = make_watch(**STORIES[story])
    files = render_watch_files(watch)
    replace_watch_files(tmp_path, files)
    for width, height in ((1280, 720), (390, 844)):
        page = new_page(browser, width, height)
        page.goto((tmp_path / WATCH_PAGE_FILE).as_uri())
        last_answer = page.get_by_text("Moved most:").bounding_box()
        assert last_answer["y"] + last_answer["height"] <= height

        page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.title() == "churn: alarm"
        shown_pictures = page.evaluate("[...document.images].filter(image => image.naturalWidth).length")
        assert shown_pictures == page.locator("img").count() == sum(name.endswith(".png") for name in files)
        page.close()
