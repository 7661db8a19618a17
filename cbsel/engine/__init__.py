"""Selectors describe fits; the engine remembers them, or runs them side by side."""

from cbsel.engine.engine import Engine
from cbsel.engine.fit import Answer, Fit

__all__ = ["Answer", "Engine", "Fit"]
