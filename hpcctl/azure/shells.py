"""Variable assignments in the syntax of each shell."""

import re
import shlex
from collections.abc import Callable

from hpcctl.errors import HpcctlError


def _fish(name: str, value: str) -> str:
    return f"set -gx {name} '" + re.sub(r"([\\'])", r"\\\1", value) + "';"


def _powershell(name: str, value: str) -> str:
    # PowerShell takes typographic quotes for quotes too.
    return f"$env:{name} = '" + re.sub("(['\u2018-\u201b])", r"\1\1", value) + "'"


SHELLS: dict[str, Callable[[str, str], str]] = {
    "bash": lambda name, value: f"export {name}={shlex.quote(value)}",
    "fish": _fish,
    "powershell": _powershell,
    "dotenv": lambda name, value: f"{name}={shlex.quote(value)}",
    "github": lambda name, value: f"{name}={value}",
}


def assignments(shell: str, settings: dict[str, str]) -> str:
    for name, value in settings.items():
        if not value.isprintable():
            raise HpcctlError(f"{name} holds a line break or a control character", "set it again")
    return "\n".join(SHELLS[shell](name, value) for name, value in settings.items())
