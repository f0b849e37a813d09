"""Keeps users' text from being run as code by CDKTF or Terraform."""

import re

# What CDKTF takes for a token, jsii for a reference and JavaScript for part of an object; and a
# doubled marker, which Terraform's own escape cannot express.
_NEEDS_QUOTING = re.compile(
    r"TfToken\[|Map Token Value|-[\d.]{10,}e|^\$jsii|^_|^(hasOwnProperty|constructor|toString)$"
    r"|[$%]{2}\{|\r"
)


def literal(text: str) -> str:
    """A Terraform string that evaluates to exactly `text`."""
    if _NEEDS_QUOTING.search(text):
        return "${" + quoted(text) + "}"
    return text.replace("${", "$${").replace("%{", "%%{")


def quoted(text: str) -> str:
    """`text` as a string within a Terraform expression."""
    return '"' + "".join(c if c.isascii() and c.isalnum() else _code_point(c) for c in text) + '"'


def _code_point(character: str) -> str:
    number = ord(character)
    return f"\\u{number:04x}" if number <= 0xFFFF else f"\\U{number:08x}"
