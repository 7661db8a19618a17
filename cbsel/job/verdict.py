"""The verdict as Python gives it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """How the selected features compare with all of them on unseen rows. `Run.verdict` gives one.

    A model's skill is the loss that it saves over a constant prediction. The outcome rests on the 95% interval of the
    list's skill, as a share of the skill of all features. The bar is 100% less `evaluation.tolerance`, so it is 95%
    by default. Two models that are as good as each other can both be poor.

    Attributes
    ----------
    outcome : str
        One of these words:

        - "better": the interval lies above 100%. Or all features have no sure skill, and the list surely beats both
          them and a constant.
        - "as_good": the interval lies above the bar.
        - "worse": it lies below the bar.
        - "unclear": it holds the bar, or cannot be had.
        - "all_kept": nothing was dropped.
        - "not_tested": the list was not compared with all features on unseen rows.
        - "suspect": the score may rest on a leak.
        - "decayed": the model has surely lost skill on a later table, and by at least a fifth.
    text : str
        The verdict in full, with its figures.
    next_step : str
        What to do about it.

    References
    ----------
    .. [1] Fieller, E. C. (1954). Some Problems in Interval Estimation.
    .. [2] Bayle, P., Bayle, A., Janson, L. and Mackey, L. (2020). Cross-validation Confidence Intervals for Test Error.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> verdict = cbsel.run(X.join(y), "default", selector="iv", evaluation="none", verbose=False).verdict
    >>> verdict.outcome, verdict.text
    ('not_tested', 'No verdict: the run was not scored.')
    """

    outcome: str
    text: str
    next_step: str
