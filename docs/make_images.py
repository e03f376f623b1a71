"""Regenerate docs/images from a real MLflow server on loopback. It needs Chromium and playwright."""

import io
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests" / "helpers"))
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from browsing import chart_card, chromium, compare, log_three_runs, new_page  # noqa: E402
from servers import mlflow_server  # noqa: E402


def report_picture(browser, report):
    """The top of the page, with its first charts beside it."""
    page = new_page(browser, 800, 600, device_scale_factor=1.2)
    page.goto(report.as_uri())
    first_slices = page.locator("#slices table").first.bounding_box()
    height = first_slices["y"] + first_slices["height"] + 4
    top = picture(page, 0, 0, 800, height)
    page.set_viewport_size({"width": 750, "height": 600})
    charts = picture(page, 16, page.locator("#charts").bounding_box()["y"] - 15, 734, height)
    both = Image.new("RGB", (top.width + charts.width, top.height))
    both.paste(top)
    both.paste(charts, (top.width, 0))
    return both


def overlay_picture(browser, server, link):
    page = new_page(browser, 1900, 1400, server, device_scale_factor=1.25)
    page.goto(link)
    search = page.get_by_placeholder("Search metric charts")
    search.fill("curves")
    search.blur()
    chart_card(page, "all_rows/cost").wait_for(state="detached")
    for key in ("curves/precision_recall", "curves/roc"):
        chart_card(page, key).locator("path.js-line").nth(2).wait_for()
    last = chart_card(page, "curves/roc").bounding_box()
    left, top = 222, search.bounding_box()["y"] - 16
    return picture(page, left, top, last["x"] + last["width"] + 8 - left, last["y"] + last["height"] + 8 - top)


def picture(page, x, y, width, height):
    clip = {"x": x, "y": y, "width": width, "height": height}
    return Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")


def main():
    with tempfile.TemporaryDirectory() as folder, mlflow_server(folder) as server, chromium() as browser:
        runs, report = list(log_three_runs(server.url).values()), Path(folder, "report.html")
        link = compare(server.url, runs, report)["Charts in MLflow"]
        compare(server.url, runs[:2], report)
        images = {"report": report_picture(browser, report), "overlay": overlay_picture(browser, server.url, link)}
    (DOCS / "images").mkdir(exist_ok=True)
    for name, image in images.items():
        image.quantize(method=Image.Quantize.MAXCOVERAGE).save(DOCS / "images" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
