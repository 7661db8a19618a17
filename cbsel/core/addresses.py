"""What `dataset.path` may hold: a path, a pattern with a star, or a URL."""

import glob
import re
from pathlib import Path

# Of pyarrow's file systems, and of the web. Any other scheme is a database's.
STORE_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")
WEB_SCHEMES = ("http", "https", "ftp")


def scheme_of(address: str) -> str | None:
    found = re.match(r"([A-Za-z][\w+]+)://", address)
    return found[1].lower() if found else None


def is_database(address: str) -> bool:
    return scheme_of(address) not in (None, *STORE_SCHEMES, *WEB_SCHEMES)


def as_local(address: str) -> tuple[str, Path] | None:
    """A path, or a database's file: what comes before the path, and the path."""
    if database := re.match(r"(sqlite|duckdb)(\+\w+)?:///(?!file:|:memory:)(?=[^?]+$)", address):
        return database[0], Path(address[database.end() :])
    return None if scheme_of(address) else ("", Path(address))


def absolute(address: str) -> str:
    local = as_local(address)
    return f"{local[0]}{local[1].expanduser().absolute()}" if local else address


def fits_pattern(path: str, pattern: str) -> bool:
    """Or lies in a folder that does. A star stays within a name, and two stand for any folders."""
    expression = re.escape(pattern).replace(r"\*\*/", "(.*/)?").replace(r"\*", "[^/]*")
    return bool(re.fullmatch(f"{expression}(/.*)?", path))


def title_of(address: str) -> str:
    """Its last part, without any credentials or options."""
    if not scheme_of(address):
        return Path(address).name
    return address.partition("?")[0].rstrip("/").rpartition("/")[2].rpartition("@")[2]


def local_paths(address: str) -> list[Path]:
    """The files or folders of this machine that it names. A name that exists is no pattern."""
    if scheme_of(address):
        found = re.match(r"(?:file://|sqlite(?:\+\w+)?:///)([^?]+)", address)
        return local_paths(found[1]) if found else []
    path = Path(address).expanduser()
    if path.exists() or "*" not in address:
        return [path]
    only_stars = glob.escape(str(path)).replace("[*]", "*")
    return sorted(map(Path, glob.glob(only_stars, recursive=True)))  # noqa: PTH207


def is_gone(address: str) -> bool:
    """A server is asked only when it is read."""
    return not scheme_of(address) and not any(path.exists() for path in local_paths(address))
