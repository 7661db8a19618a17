import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import pytest
from support import despite, scripted_engine, small_frame, table_of

from cbsel import CbselWarning, Description, Fit, SelectionResult, Selector, StabilitySelection


@dataclass(eq=False, repr=False)
class Plugin(Selector):
    """Keeps everything."""

    max_features: str = "sqrt"

    def select(self, table, engine):
        return SelectionResult.from_columns(table, {"status": "selected", "reason": "Why not."})


def test_a_finding_is_saved_with_its_kind_and_features(quick):
    with pytest.warns(CbselWarning, match="in another form"):
        run = quick(small_frame().assign(leak=lambda rows: rows["y"] + "!"), evaluation="none")
    (finding,) = run.result["findings"]
    assert (finding["kind"], finding["features"]) == ("giveaway", ["leak"])
    assert (
        run.result["warnings"] == [f"{finding['evidence']} {finding['action']}"]
        and "dataset.trusted" in finding["action"]
    )


@despite("in another form")
def test_runs_in_threads_keep_their_own_findings(quick):
    both_are_running = Barrier(2, timeout=30)

    class Waiting(Plugin):
        def needs_target(self):
            both_are_running.wait()
            return True

    def findings(frame):
        return quick(frame, selector=Waiting(), evaluation="none").result["warnings"]

    shown = warnings.showwarning
    tables = [small_frame().assign(leak=lambda rows: rows["y"] + "!"), small_frame()]
    with ThreadPoolExecutor(2) as threads:
        leaky, clean = threads.map(findings, tables)
    assert len(leaky) == 1 and clean == [] and warnings.showwarning is shown


def test_a_plugins_warning_filters_stay_its_own():
    ignoring_at_start = []

    class Silent(Plugin):
        def select(self, table, engine):
            ignoring_at_start.append(warnings.filters != before)
            with warnings.catch_warnings(action="ignore"):
                engine.run([Fit(table, ("gain",))])
            return super().select(table, engine)

    engine = scripted_engine(lambda fit: [1, 1])
    engine.workers.cores = 4
    engine.check_params(table_of("ab"))
    before = list(warnings.filters)
    StabilitySelection(Silent(), n_subsamples=4).run(table_of("ab"), engine)
    assert warnings.filters == before and ignoring_at_start == [False] * 4


def test_a_selector_supplies_its_own_sentence_and_cap(quick):
    class Described(Plugin):
        def describe_method(self):
            return Description("likes every column", max_features=7)

    plain = (quick(small_frame(), selector=Plugin()).save("plain") / "report.html").read_text("utf-8")
    assert "chosen by the selector Plugin." in plain and "At most" not in plain
    page = quick(small_frame(), selector=Described())._repr_html_()
    assert "Described, which likes every column." in page and "At most 7 features" in page
