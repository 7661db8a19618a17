"""Linear algebra on one thread, since more would change the last digits of an answer."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def on_one_thread() -> AbstractContextManager[Any]:
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    """Finding them takes longer than a small fit. Those of scikit-learn's models must be loaded by then."""
    import sklearn.linear_model  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
