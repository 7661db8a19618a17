"""Database URLs in a form that is safe to print and to store."""

import re
from typing import NamedTuple

HIDDEN = "***"
# Drivers take a password under many names, so only options known to hold none are shown.
_HARMLESS_OPTIONS = {"host", "port", "user", "driver", "sslmode", "charset", "timeout", "connect_timeout"}


class SafeUrl(NamedTuple):
    text: str
    # What was left out; None where a password could be anywhere in the URL.
    secrets: list[str] | None


def safe_url(text: str) -> SafeUrl:
    # Imported here, since it is slow to load and few commands hold a URL.
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        return SafeUrl(HIDDEN, None)
    # SQLAlchemy takes the rest of a password with a bare @ for the host, the database or an option.
    signs = 0 if url.username is None else 1 + url.username.count("@")
    is_file = url.get_backend_name() == "sqlite" and url.username is None
    if not is_file and (text.count("@") > signs or "=" in f"{url.username}{url.host}{url.database}"):
        return SafeUrl(f"{url.drivername}://{HIDDEN}", None)
    options = url.normalized_query
    secrets = [value for key in options.keys() - _HARMLESS_OPTIONS for value in options[key]]
    if url.password:
        secrets.append(url.password)
    if not secrets:
        return SafeUrl(text, [])
    shown = [f"{key}={values[0] if key in _HARMLESS_OPTIONS else HIDDEN}" for key, values in options.items()]
    address = url.set(query={}).render_as_string(hide_password=True)
    return SafeUrl(f"{address}?{'&'.join(shown)}" if shown else address, secrets)


def without_passwords(text: str) -> str:
    """For text that may end in a URL, such as a word of a command."""
    return re.sub(r"[\w+]+://.*", lambda url: safe_url(url[0]).text, text, flags=re.DOTALL)


def first_cause(error: BaseException) -> str:
    """One line of the error that set off the others, whose texts mostly repeat the address."""
    while (earlier := error.__cause__ or error.__context__) and str(earlier):
        error = earlier
    return without_passwords(str(error).strip().partition("\n")[0]).rstrip(".") + "."
