"""Drops the features that do not hold over time, or in a second table."""

from typing import ClassVar

from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import SharedParameters, selector_class


@selector_class()
class DriftScreen(SharedParameters, Selector):
    """Drops the features that do not hold over time, or in a second table."""

    name: ClassVar[str] = "drift"
