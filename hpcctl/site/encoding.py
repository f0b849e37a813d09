"""Bytes to text, however an editor or a shell saved them."""

import codecs

from hpcctl.site.findings import Position, UnreadableError

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def decode(raw: bytes) -> str:
    encoding = _encoding_of(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        before = raw[: error.start].decode(encoding, errors="replace")
        raise UnreadableError(
            "encoding",
            f"byte 0x{raw[error.start]:02x} is not valid {encoding.upper()}",
            "save the file as UTF-8; an old Windows code page cannot be told from another",
            position_of(before, len(before)),
        ) from None
    # DOS tools end a file with Ctrl-Z. A doubled CR comes from converting line ends twice.
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\r\n", "\n")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def position_of(text: str, index: int) -> Position:
    return Position(text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index))


def _encoding_of(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    # A site file begins with ASCII, so the zero bytes give away a wide encoding with no mark.
    match [byte == 0 for byte in raw[:4]]:
        case [False, True, True, True]:
            return "utf-32-le"
        case [True, True, True, False]:
            return "utf-32-be"
        case [False, True, _, _]:
            return "utf-16-le"
        case [True, False, _, _]:
            return "utf-16-be"
    return "utf-8"
