import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import ROOT, despite, small_frame

from cbsel import CatBoostVIF, Plot, load_run
from cbsel.report.charts import Axis, chart
from cbsel.report.rendering import breakable, heading
from cbsel.report.run_page import run_page
from cbsel.report.selection import fitted_selector_html, selection_view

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
        assert page.title() == "cbsel: Feature selection for y in data.csv"
        boxes = "[...document.querySelectorAll('main *')].filter(e => /auto|scroll/.test(getComputedStyle(e).overflow))"
        assert page.evaluate(f"{boxes}.length") == 0
        page.fill("input[type=search]", "")
        assert page.evaluate(
            "[...document.querySelectorAll('nav a')].every(a => document.querySelector(a.hash))"
        )
        assert page.locator("nav a").count() >= 5 and page.locator(".lead").bounding_box()["y"] < 400
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("(box => box.scrollWidth <= box.clientWidth)(document.querySelector('.scores'))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 690, "height": 1000})
        assert page.evaluate("document.body.scrollWidth") <= 690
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
        assert page.locator("svg.ranking").count() == 2 * output.count('class="ranking"') > 0
        assert page.locator("img").count() == 0
    assert errors == []


@despite("No VIF for")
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
    assert [row["label"] for row in drawn["rows"]] == [*range(1999, 1989, -1), 4, 3, 2, 1, 0]
    assert drawn["hidden"] == 1985


def test_a_curve_has_its_interval_its_choice_and_a_log_axis_for_wide_counts():
    frame = pd.DataFrame({"n": [1, 10, 100], "y": [-0.2, -0.01, 0.0], "chosen": [False, True, False]})
    frame = frame.assign(low=frame["y"] - 0.1, high=frame["y"] + 0.1)
    plot = Plot("Curve", "n", "y", kind="line", interval=("low", "high"), rule=-0.02)
    drawn = chart(plot, frame)
    (series,) = drawn["series"]
    assert [(point["x"] == 50, point["chosen"]) for point in series["points"]][:2] == [
        (False, ""),
        (True, "10"),
    ]
    assert len(series["band"].split()) == 6 and drawn["y"].low < -0.3
    assert not chart(plot, frame.assign(n=[1, 10, 30]))["x"].log


def test_the_table_shows_blocks_and_stand_ins_only_where_filled_and_leads_with_the_evidence():
    features = pd.DataFrame(
        {"feature": list("abc"), "status": ["selected", "selected", "rejected"], "reason": ""}
    )
    features = features.assign(
        stand_in_similarity=0.9, evidence=[2, 9, 0], block=np.nan, stand_in=[None, None, "b"]
    )
    shown = selection_view(features, {}, [])["features"]
    assert list(shown) == ["feature", "status", "reason", "evidence", "stand_in"]
    assert list(shown["feature"]) == ["b", "a", "c"]


def test_headings_are_words_and_long_names_wrap_only_between_theirs():
    assert [heading(name) for name in ("vif_vif", "boruta_adjusted_p")] == ["VIF", "boruta adjusted p"]
    assert breakable("debt_to_income") == "debt_to_income"
    assert breakable("<months_sinceLastDelinquency>") == "&lt;months_<wbr>since<wbr>Last<wbr>Delinquency&gt;"


def test_the_page_explains_a_log_scale_and_colours_each_step_by_its_own_decisions(run):
    frame = small_frame()
    frame.assign(y=np.exp(frame["strong"])).to_csv("data.csv", index=False)
    ran = run(
        "selector=chain",
        "selector.steps=[relevance,vif]",
        "dataset.objective=log_rmse",
        "evaluation.folds=2",
        "dataset.trusted=[strong,twin]",
    )
    page = (ran.folder / "report.html").read_text("utf-8")
    assert "on the log scale" in page and "geometric mean of" in page and page.count('class="bar ') == 4
    first, second = (svg.split("</figure>")[0] for svg in page.split('<svg class="ranking"')[1:3])
    (dropped,) = {"strong", "twin"} - set(ran.result["selected_features"])
    assert f'"selected"><title>{dropped}:' in first and f'"rejected"><title>{dropped}:' in second


def test_a_first_release_run_is_drawn():
    saved = load_run(ROOT / "tests/compatibility/dc854c9/run")
    page = run_page(saved._result, saved.features, saved.tables, saved.config)
    assert "Feature selection for y in table.csv" in page and "vif_vif" not in page


def test_undecided_features_are_drawn_beside_many_kept_ones():
    status = ["selected"] * 40 + ["tentative"] * 10
    frame = pd.DataFrame({"feature": range(50), "status": status, "importance": range(50, 0, -1)})
    assert [row["status"] for row in chart(Plot("", "importance"), frame)["rows"]].count("tentative") == 10
