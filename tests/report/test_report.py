import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import small_frame

from cbsel import CatBoostVIF, Plot, load_run
from cbsel.report.charts import Axis, chart
from cbsel.report.selection import fitted_selector_html

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = {
    "strong": '<img src="x.png" onerror="document.title=1">',
    "twin": "[bold]价格\x1b[2J",
    "noise": "@SUM(A1)",
}


@pytest.fixture
def hostile(run):
    small_frame().rename(columns=HOSTILE).to_csv("data.csv", index=False)
    return run("selector=boruta_vif", "tune=grid", "analysis=[interactions]")


def test_names_stay_text_everywhere(hostile):
    assert set(HOSTILE.values()) <= set(hostile.result["dataset"]["numeric"])
    assert "<img" not in (hostile.folder / "report.html").read_text("utf-8")
    assert "[bold]价格\\x1b[2J" in hostile.out and "\x1b" not in hostile.out
    for path in hostile.folder.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str, header=None).stack()
        assert not cells.str.startswith("@").any()
    assert "'@SUM(A1)" in hostile.csv("features.csv")["feature"].tolist()


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Needs Chromium.")
def test_in_a_browser_the_table_sorts_and_filters_and_nothing_is_fetched(hostile):
    address, requests, errors = (hostile.folder / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)

        def column(place):
            return page.locator(f"#features tbody tr:visible td:nth-child({place})").all_text_contents()

        for descending in (False, True):
            page.click("#features th:nth-child(5)")
            numbers = [float(text) for text in column(5)]
            assert numbers == sorted(numbers, reverse=descending) and len(set(numbers)) > 2
        page.fill("input[type=search]", "@sum")
        assert column(1) == ["@SUM(A1)"]
        assert page.title() == "cbsel: data.csv"
    assert (requests, errors) == ([address], [])


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Needs Chromium.")
def test_two_reports_on_one_page_leave_it_and_each_other_alone(hostile):
    output, errors = load_run(hostile.folder)._repr_html_(), []
    own = '<h1 id="own">Mine</h1><table><td class="n" id="cell">1</td></table>'
    styles = (
        "[document.body, own, cell].map(e => getComputedStyle(e)).map(s => s.font + s.margin + s.textAlign)"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True)
        page.on("pageerror", lambda error: errors.append(error))
        page.set_content(own)
        before = page.evaluate(styles)
        page.set_content(own + output + output)
        assert page.evaluate(styles) == before
        first, second = (report.locator(".sortable").first for report in page.locator(".cbsel").all())
        page.locator("input").nth(1).fill("@sum")
        assert [table.locator("tbody tr:visible").count() for table in (first, second)] == [5, 1]
        first.locator("th").first.click()
        assert first.locator("th").first.get_attribute("aria-sort") == "ascending"
        assert page.locator("svg.ranking").count() == 6 and page.locator("img").count() == 0
    assert errors == []


def test_a_fitted_selector_shows_its_table_and_plot():
    X = small_frame(60).drop(columns="y").rename(columns=HOSTILE)
    result = CatBoostVIF(model="linear").fit_eliminate(X)
    html = fitted_selector_html("CatBoostVIF", result)
    assert "CatBoostVIF kept 4 of 5 features." in html and "<svg" in html
    assert "&lt;img" in html and "<img" not in html


def test_axes():
    assert [text for _, text in Axis.over([0, 1], log=False).ticks()] == [
        "0",
        "0.2",
        "0.4",
        "0.6",
        "0.8",
        "1",
    ]
    log = Axis.over([0, 1, 10, 100], log=True)
    assert ([text for _, text in log.ticks()], log.at(10), log.at(0)) == (["1", "10", "100"], 50, 0)


def test_a_ranking_of_2000_features_shows_the_top_of_each_side():
    frame = pd.DataFrame(
        {"feature": range(2000), "x": np.arange(2000.0), "status": ["selected"] * 5 + ["rejected"] * 1995}
    )
    drawn = chart(Plot("title", "x"), frame)
    assert [row["label"] for row in drawn["rows"]] == [*range(1999, 1979, -1), 4, 3, 2, 1, 0]
    assert drawn["hidden"] == 1975
