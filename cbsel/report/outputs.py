"""What `Run.plot` and `Run.explain` return: parts of the report that a notebook shows by themselves."""

from dataclasses import dataclass

from cbsel.core.errors import InputError
from cbsel.records.folder import SavedRun
from cbsel.report import column_sections
from cbsel.report.rendering import render
from cbsel.report.response import centre
from cbsel.report.selection import selection_view
from cbsel.report.story import fate, opening, require_column, story


@dataclass(frozen=True, repr=False)
class Picture:
    """A notebook draws it. Elsewhere, write its `html` to a file."""

    title: str
    html: str

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"

    def _repr_html_(self) -> str:
        return self.html


class Explanation(str):
    """Text that a notebook or a prompt shows as lines, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explanation(run: SavedRun, feature: str) -> Explanation:
    require_column([run], feature)
    lines = story(run, feature)
    width = max((len(heading) for heading, _ in lines), default=0)
    return Explanation(
        "\n".join([opening(run, feature), *(f"  {heading:{width}}  {text}" for heading, text in lines)])
    )


def main_picture(run: SavedRun) -> Picture:
    """The selector's first chart. One that has none gets the target by the bins of its kept columns."""
    tables = run.tables()
    if charts := selection_view(run.features(), tables, run.result.plots)["charts"]:
        return Picture(charts[0]["plot"].title, render("picture.html", chart=charts[0]))
    if "target_by_bin" not in tables:
        raise InputError("This run has no chart: its selector gives no figures, and it has no target.")
    return _of_bins(run, "The target by bin", column_sections.small_plots(tables))


def column_picture(run: SavedRun, feature: str) -> Picture:
    """The target by the bins of a column, or by those of each part of a date."""
    require_column([run], feature)
    tables, names = run.tables(), [feature]
    if run.result.model_inputs:
        names += tables["derived"].query("feature == @feature")["column"].tolist()
    if plots := column_sections.plots_of(tables, names):
        return _of_bins(run, f"The target by {feature}", plots)
    lack = (
        "the run saved the bins of its strongest columns only"
        if run.result.dataset.target
        else "the run has no target"
    )
    cause = lack if feature in run.result.judged else f"it was {fate(run, feature)}"
    raise InputError(f"There is no picture of {feature!r}, as {cause}. Try run.explain({feature!r}).")


def _of_bins(run: SavedRun, title: str, plots: list[dict[str, object]]) -> Picture:
    values = {"title": title, "small_plots": plots, "centre": centre(run.result.dataset, run.config)}
    return Picture(title, render("picture.html", chart=None, **values))
