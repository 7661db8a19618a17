"""From a text file, packed or not, to UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from cbsel.core.errors import InputError
from cbsel.core.memory import bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted

_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stored: pa.input_stream(stored, compression="zstd"),
}
PACKED_SUFFIXES = (*_OPENERS, ".zip")
_CHUNK = 1 << 21
# After this much text, the rest of the file is taken to unpack at the same rate.
_FAIR_SAMPLE = 1 << 26


def as_utf8(path: Path, encoding: str) -> bytearray:
    """The whole text, ending in a line feed."""
    (whole,) = utf8_blocks(path, encoding, size=None)
    return whole


def utf8_blocks(
    path: Path, encoding: str, size: int | None, escape: str | None = None
) -> Iterator[bytearray]:
    """Each has about `size` bytes, and ends in a line feed that lies outside quotes."""
    content, lines_above = bytearray(), 0
    try:
        # This refuses a codec that is not for text, such as hex.
        "a".encode(encoding)
        # A text stream would lose count of the lines at a bad byte.
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        with path.open("rb") as stored, _unpacked(stored, path) as unpacked:
            while chunk := unpacked.read(_CHUNK):
                text = decoder.decode(chunk)
                content += (text if content or lines_above else text.removeprefix("\ufeff")).encode()
                if not lines_above and (zero := content.find(b"\0", 0, _CHUNK)) >= 0:
                    raise _not_text(path, encoding, content.count(b"\n", 0, zero), 0)
                if size and len(content) >= size and (end := _end_of_a_row(content, escape)):
                    block, content = content[:end], content[end:]
                    lines_above += block.count(b"\n")
                    yield block
                share = stored.tell() / path.stat().st_size if len(content) > _FAIR_SAMPLE else 1
                check_fits_in_memory(path.name, bytes_to_read(int(len(content) / share)), len(content))
            content += decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace").encode()
        raise _not_text(
            path, encoding, lines_above + (content + before).count(b"\n"), error.object[error.start]
        ) from None
    except UnicodeError as error:
        raise InputError(f"{path.name} is not {encoding} text ({error}). Change dataset.encoding.") from None
    except LookupError:
        raise InputError(
            f"dataset.encoding={encoding} is not a text encoding. Try utf-8 or latin-1."
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path.name} cannot be read ({error}). Check that it is whole and named rightly."
        ) from None
    if content or not lines_above:
        yield content if content.endswith(b"\n") else content + b"\n"


def _end_of_a_row(content: bytearray, escape: str | None) -> int:
    """After the last line, or else 0 if that ends inside quotes. No cell is so long that a far quote could be open."""
    end = content.rfind(b"\n") + 1
    if b'"' not in content:
        return end
    text = content[:end].replace(escape.encode() + b'"', b"") if escape else content[:end]
    return end if text.count(b'"') % 2 == 0 or text.rfind(b'"') < end - _CHUNK else 0


def _not_text(path: Path, encoding: str, lines_above: int, byte: int) -> InputError:
    line = lines_above + 1
    return InputError(
        f"{path.name} is not {encoding.removesuffix('-sig')} text: line {line:,} holds the byte 0x{byte:02X}. If that "
        "line is damaged, mend it. Otherwise name the encoding, as in dataset.encoding=latin-1 (Western European) or "
        "dataset.encoding=utf-16 (Excel's Unicode text), or save the table as CSV, Parquet or .xlsx."
    )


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
