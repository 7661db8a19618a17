"""A generated table of loan applications whose relevant, redundant and useless columns are known."""

import numpy as np
import pandas as pd

TARGET = "default"
RELEVANT = ("annual_income", "debt_to_income", "late_payments", "utilization", "age", "employment", "home")
# Each says what a relevant column says.
REDUNDANT = {"monthly_income": "annual_income", "birth_year": "age"}
USELESS = ("branch", "browser", "favourite_colour", "application_hour", "shoe_size", "newsletter")


def demo_data(rows: int = 8000, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Generate loan applications, and whether each ended in default.

    Use it to try a selector on a table whose truth is known.

    - Relevant: `age`, `annual_income`, `debt_to_income`, `utilization`, `late_payments`, `employment` and `home`.
    - Redundant: `birth_year` nearly repeats `age`, and `monthly_income` nearly repeats `annual_income`.
    - Useless: `branch`, `browser`, `favourite_colour`, `application_hour`, `shoe_size` and `newsletter`.

    Parameters
    ----------
    rows : int, default 8000
        The number of applications.
    seed : int, default 0
        The seed. Another one gives other rows of the same kind.

    Returns
    -------
    X : pandas.DataFrame of shape (rows, 15)
        Numbers, text and one boolean column. `utilization` and `employment` have missing values.
    y : pandas.Series
        "yes" or "no" for each row. It is named "default".

    Examples
    --------
    >>> from cbsel import demo_data
    >>> X, y = demo_data(rows=100)
    >>> X.shape, sorted(set(y))
    ((100, 15), ['no', 'yes'])
    """
    rng = np.random.default_rng(seed)
    age = rng.integers(21, 70, rows)
    income = np.round(rng.lognormal(10.7, 0.5, rows), -2)
    debt, utilization = rng.beta(2, 5, rows).round(3), rng.beta(2, 2, rows).round(3)
    late = rng.poisson(0.6, rows)
    employment = rng.choice(
        ["salaried", "self-employed", "contract", "unemployed"], rows, p=[0.5, 0.2, 0.2, 0.1]
    )
    home = rng.choice(["rent", "mortgage", "own"], rows, p=[0.45, 0.35, 0.2])
    risk = (
        -1.5
        + 7.0 * (debt - 0.29)
        - 1.4 * (np.log(income) - 10.7)
        + 0.8 * (late - 0.6)
        + 1.6 * (utilization > 0.65)
        - 0.04 * (age - 45)
        + pd.Series(employment).map(
            {"salaried": -0.7, "self-employed": 0.3, "contract": 0.2, "unemployed": 1.5}
        )
        + pd.Series(home).map({"rent": 0.5, "mortgage": -0.4, "own": -1.1})
    )
    frame = pd.DataFrame(
        {
            "age": age,
            "birth_year": 2025 - age - rng.integers(0, 2, rows),
            "annual_income": income,
            "monthly_income": np.round(income / 12 * rng.normal(1, 0.03, rows)),
            "debt_to_income": debt,
            "utilization": np.where(rng.random(rows) < 0.06, np.nan, utilization),
            "late_payments": late,
            "employment": pd.Series(employment).mask(rng.random(rows) < 0.04),
            "home": home,
            "branch": [f"B{code:03}" for code in rng.integers(0, 60, rows)],
            "browser": rng.choice(["chrome", "safari", "firefox", "edge"], rows),
            "favourite_colour": rng.choice(["red", "green", "blue", "black", "yellow"], rows),
            "application_hour": rng.integers(0, 24, rows),
            "shoe_size": rng.normal(41, 2.5, rows).round(),
            "newsletter": rng.random(rows) < 0.3,
        }
    )
    return frame, pd.Series(np.where(risk + rng.logistic(size=rows) > 0, "yes", "no"), name=TARGET)
