"""URLs in a form that is safe to print and to store.

A table's whole URL is held in the environment, where the jobs of a sweep find it too.
"""

import json
import os
import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from cbsel.core.addresses import is_database, scheme_of
from cbsel.core.errors import InputError

HIDDEN = "***"
# Drivers take a password under many names, so only options known to hold none are shown.
_HARMLESS_OPTIONS = {
    *("host", "port", "user", "driver", "sslmode", "charset", "timeout", "connect_timeout"),
    *("warehouse", "role", "schema", "mode", "uri", "region", "scheme", "endpoint_override"),
}
WITHHELD = "CBSEL_STORAGE_URLS"
_URL = re.compile(r"[\w+]+://.*", re.DOTALL)
# Of an object store. A secret may hold any sign.
_KEYS = re.compile(r"(?<=://)[^/:@]*:.*@")


class SafeUrl(NamedTuple):
    text: str
    # What was left out; None where a password could be anywhere in the URL.
    secrets: list[str] | None


def safe_url(text: str) -> SafeUrl:
    if scheme_of(text) and not is_database(text):
        return _safe_store_url(text)
    # Imported here, since it is slow to load and few commands hold a URL.
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        return SafeUrl(f"{scheme_of(text)}://{HIDDEN}" if scheme_of(text) else HIDDEN, None)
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


def _safe_store_url(text: str) -> SafeUrl:
    keys = _KEYS.search(text)
    address, _, query = _KEYS.sub(f"{HIDDEN}@", text).partition("?")
    options = parse_qsl(query, keep_blank_values=True)
    secrets = [
        *(keys[0][:-1].split(":", 1) if keys else ()),
        *(value for key, value in options if key not in _HARMLESS_OPTIONS),
    ]
    shown = "&".join(f"{key}={value if key in _HARMLESS_OPTIONS else HIDDEN}" for key, value in options)
    return SafeUrl(f"{address}?{shown}" if shown else address, secrets) if secrets else SafeUrl(text, [])


def without_passwords(text: str) -> str:
    """For text that may end in a URL, such as a word of a command."""
    return _URL.sub(lambda url: safe_url(url[0]).text, text)


def withheld_urls() -> dict[str, str]:
    """By the form that is shown."""
    return json.loads(os.environ.get(WITHHELD, "{}"))


def withhold(text: str) -> str:
    """As `without_passwords`, but `whole_url` can undo it in this process and its children."""

    def shown(url: re.Match[str]) -> str:
        if HIDDEN in url[0] and safe_url(url[0]).text == url[0]:
            return url[0]
        if (safe := safe_url(url[0]).text) != url[0]:
            os.environ[WITHHELD] = json.dumps(withheld_urls() | {safe: url[0]})
        return safe

    return _URL.sub(shown, text)


def whole_url(shown: str) -> str:
    """A saved URL has lost its password, so its driver takes one from the environment, such as PGPASSWORD."""
    if not scheme_of(shown) or HIDDEN not in shown:
        return shown
    if shown in withheld_urls():
        return withheld_urls()[shown]
    bare = shown.replace(f":{HIDDEN}@", "@").replace(f"://{HIDDEN}@", "://").replace(f"password={HIDDEN}", "")
    if HIDDEN in bare:
        raise InputError(
            f"Parts of {shown} were left out when it was saved. Give the whole URL, as with --data."
        )
    return bare.rstrip("?&")


def first_cause(error: BaseException) -> str:
    """One line of the error that set off the others, whose texts mostly repeat the address."""
    while (earlier := error.__cause__ or error.__context__) and str(earlier):
        error = earlier
    line = without_passwords(str(error).strip().partition("\n")[0]) or type(error).__name__
    for url in withheld_urls().values():
        for secret in filter(None, safe_url(url).secrets or ()):
            line = line.replace(secret, HIDDEN)
    return line.rstrip(".") + "."
