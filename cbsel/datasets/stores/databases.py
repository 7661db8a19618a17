"""A query's rows, through SQLAlchemy. Nothing is ever committed."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from cbsel.core.errors import InputError

# Each is a Python object for a while.
CELLS_PER_FETCH = 1_000_000
# In seconds. Left alone, drivers wait minutes for a server that does not answer.
PATIENCE = 10
_POSTGRES = {"keepalives_idle": PATIENCE, "keepalives_interval": 3, "keepalives_count": 3}
_CONNECTING: dict[str, dict[str, Any]] = {
    "postgresql": {"connect_timeout": PATIENCE, **_POSTGRES},
    "mysql": {"connect_timeout": PATIENCE},
    "mariadb": {"connect_timeout": PATIENCE},
    "duckdb": {"read_only": True},
}
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}


def sql_of(query: str) -> str:
    """The query itself, or what a .sql file holds."""
    if not query.lower().endswith(".sql"):
        return query
    try:
        return Path(query).expanduser().read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"dataset.query names {query}, which cannot be read ({error}).") from None


def query_batches(address: str, query: str | None) -> Iterator[pa.Table]:
    if not query:
        raise InputError('It is a database, so say which rows to read: "dataset.query=select * from TABLE".')
    engine = _engine(address)
    try:
        with engine.connect() as connection:
            if engine.name in _READ_ONLY:
                connection.exec_driver_sql(_READ_ONLY[engine.name])
            # Without parameters, no colon or percent sign in the text means anything to the driver.
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            result = streaming.exec_driver_sql(sql_of(query).strip().rstrip(";"))
            if not result.returns_rows:
                raise InputError("dataset.query gives no rows. It must be a SELECT.")
            names, is_empty = list(result.keys()), True
            for rows in result.partitions(max(1, CELLS_PER_FETCH // len(names))):
                is_empty = False
                yield pa.table(list(map(_column, zip(*rows, strict=True))), names=names)
            if is_empty:
                yield pa.table([pa.nulls(0)] * len(names), names=names)
    finally:
        engine.dispose()


def _engine(address: str) -> Any:
    # Imported here, since it is slow to load.
    from sqlalchemy import create_engine, make_url
    from sqlalchemy.exc import NoSuchModuleError

    url = make_url(address)
    backend = url.get_backend_name()
    if backend == "sqlite":
        file = Path((url.database or "").removeprefix("file:")).expanduser()
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. Check the path: it has three slashes before it, or four if absolute."
            )
        url = url.set(database=f"file:{quote(str(file))}", query={"mode": "ro", "uri": "true"})
    given = {key: value for key, value in _CONNECTING.get(backend, {}).items() if key not in url.query}
    try:
        return create_engine(url, connect_args=given if url.get_driver_name() != "pg8000" else {})
    except (ImportError, NoSuchModuleError) as error:
        extra = (
            ', as with pip install "cbsel[postgres]" and postgresql+psycopg://'
            if backend.startswith("postgres")
            else ""
        )
        raise InputError(
            f"The driver for {url.drivername} is missing ({error}). Install it{extra}."
        ) from None


def _column(cells: Sequence[Any]) -> pa.Array:
    """In the types that every database has, so that the same rows are the same table in each."""
    if "" in cells:
        cells = [None if cell == "" else cell for cell in cells]
    if isinstance(next((cell for cell in cells if cell is not None), None), Decimal):
        cells = [cell if cell is None else _number(cell) for cell in cells]
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Such as words among numbers, which SQLite allows, or codes of 20 digits.
        return pa.array([cell if cell is None else str(cell) for cell in cells])
    return column.cast(pa.int64()) if pa.types.is_boolean(column.type) else column


def _number(decimal: Decimal) -> int | float:
    return int(decimal) if decimal.is_finite() and decimal == decimal.to_integral_value() else float(decimal)
