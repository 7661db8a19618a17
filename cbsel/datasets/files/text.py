"""From a text file, packed or not, to UTF-8."""

import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO

from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.zip import ZipFileSystem

from cbsel.core.errors import InputError
from cbsel.core.memory import bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted

PACKED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zip")
_CHUNK = 1 << 21
# After this much text, the rest of the file is taken to unpack at the same rate.
_FAIR_SAMPLE = 1 << 26
_IF_NOT_TEXT = "If it is not text, unpack it or save it as CSV, Parquet or .xlsx."


def as_utf8(path: Path, encoding: str) -> bytearray:
    """The whole text, ending in a line feed."""
    named = encoding.removesuffix("-sig")
    try:
        with path.open("rb") as stored:
            content = _read(_text_file(path, stored, encoding), path.name)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {named} text ({error}). Name its encoding, as in dataset.encoding=latin-1 "
            f"(Western European), cp1252, utf-16, gbk or shift_jis. {_IF_NOT_TEXT}"
        ) from None
    except LookupError:
        raise InputError(
            f"dataset.encoding={encoding} is not a text encoding. Try utf-8 or latin-1."
        ) from None
    except RuntimeError:
        raise InputError(
            f"{path.name} has a password, or a kind of compression that cbsel lacks. Unpack it first."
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


def _text_file(path: Path, stored: IO[bytes], encoding: str) -> OpenFile:
    # `fsspec.open` would take a path with brackets for a pattern.
    if path.suffix.lower() != ".zip":
        compression = "gzip" if path.suffix.lower() == ".gzip" else "infer"
        return OpenFile(LocalFileSystem(), str(path), "rt", compression, encoding)
    archive = ZipFileSystem(stored)
    files = [name for name in archive.find("") if "__MACOSX" not in name]
    if len(files) != 1:
        raise InputError(f"{path.name} holds {counted(len(files), 'file')}. Unpack the one with the table.")
    return OpenFile(archive, files[0], "rt", encoding=encoding)


def _read(file: OpenFile, name: str) -> bytearray:
    """Stops as soon as it is clear that the table will not fit in memory."""
    content = bytearray()
    with file as text:
        while chunk := text.read(_CHUNK):
            content += (chunk if content else chunk.removeprefix("\ufeff")).encode()
            share_read = (
                file.fobjects[0].tell() / file.fs.size(file.path) if len(content) > _FAIR_SAMPLE else 1
            )
            check_fits_in_memory(name, bytes_to_read(int(len(content) / share_read)), len(content))
    return content
