"""From a text file, packed or not, to UTF-8."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from cbsel.core.errors import InputError
from cbsel.core.memory import bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".gzip": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED_SUFFIXES = (*_OPENERS, ".zip")
_CHUNK = 1 << 21
# After this much text, the rest of the file is taken to unpack at the same rate.
_FAIR_SAMPLE = 1 << 26
_IF_NOT_TEXT = "If it is not text, unpack it or save it as CSV, Parquet or .xlsx."


def as_utf8(path: Path, encoding: str) -> bytearray:
    """The whole text, ending in a line feed."""
    content, named = bytearray(), encoding.removesuffix("-sig")
    try:
        with path.open("rb") as stored, io.TextIOWrapper(_unpacked(stored, path), encoding) as text:
            while chunk := text.read(_CHUNK):
                content += (chunk if content else chunk.removeprefix("\ufeff")).encode()
                share = stored.tell() / path.stat().st_size if len(content) > _FAIR_SAMPLE else 1
                check_fits_in_memory(path.name, bytes_to_read(int(len(content) / share)), len(content))
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {named} text ({error}). Name its encoding, as in dataset.encoding=latin-1 "
            f"(Western European), cp1252, utf-16, gbk or shift_jis. {_IF_NOT_TEXT}"
        ) from None
    except LookupError:
        raise InputError(
            f"dataset.encoding={encoding} is not a text encoding. Try utf-8 or latin-1."
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path.name} cannot be read ({error}). Check that it is whole and named rightly."
        ) from None
    if b"\0" in content[:_CHUNK]:
        raise InputError(
            f"{path.name} holds zero bytes, which {named} text does not. Set dataset.encoding, such as "
            f"utf-16-le. {_IF_NOT_TEXT}"
        )
    if not content.endswith(b"\n"):
        content += b"\n"
    return content


def _unpacked(stored: IO[bytes], path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        return _OPENERS[suffix](stored) if suffix in _OPENERS else stored
    with zipfile.ZipFile(stored) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(files) != 1:
            raise InputError(
                f"{path.name} holds {counted(len(files), 'file')}. Unpack the one with the table."
            )
        try:
            return archive.open(files[0])
        except RuntimeError:
            raise InputError(
                f"{path.name} has a password, or a kind of compression that cbsel lacks. Unpack it first."
            ) from None
