"""Feature selection on CatBoost, with an honest verdict."""

from importlib.metadata import version

import lazy_loader

# The names in __init__.pyi load on first use, so that `cbsel --help` does not wait for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("cbsel")
