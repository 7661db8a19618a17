"""The template environment. Everything is escaped, so names from the data stay text."""

from functools import cache
from typing import Any

import jinja2
import pandas as pd


def number(value: Any, digits: int = 4, signed: bool = False) -> str:
    """A few significant digits, or a whole number with its thousands separated."""
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:{sign}.{digits}g}"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cbsel.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["number"] = number
    return environment
