"""Runs the Terraform or OpenTofu binary."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hpcctl.console import say, warn
from hpcctl.errors import HpcctlError

Event = dict[str, Any]

WAIT_FOR_LOCK = "-lock-timeout=10s"
_PRIVATE = 0o077  # Terraform writes states and plans, which hold keys, readable to all.
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class TerraformError(HpcctlError):
    def __init__(self, command: str, detail: str) -> None:
        locked = "Error acquiring the state lock" in detail
        super().__init__(
            f"terraform {command} failed:\n{detail}",
            "wait for the other run; if it died, run `hpcctl state unlock`" if locked else "",
        )
        self.detail = detail


class InterruptedRunError(HpcctlError):
    pass


def find_binary(environ: Mapping[str, str]) -> str:
    chosen = environ.get("HPCCTL_TERRAFORM")
    for name in [chosen] if chosen else ["terraform", "tofu"]:
        if found := shutil.which(name, path=environ.get("PATH")):
            return str(Path(found).absolute())
    if chosen:
        raise HpcctlError(f"HPCCTL_TERRAFORM names {chosen}, which cannot be run", "correct it")
    raise HpcctlError(
        "neither `terraform` nor `tofu` is installed",
        "install one of them, or set HPCCTL_TERRAFORM to its path",
    )


@dataclass(frozen=True, repr=False)
class Terraform:
    binary: str
    variables: Mapping[str, str]
    folder: Path
    data_dir: Path
    """`.terraform`, which a scratch folder shares with the stack's."""

    def inside(self, folder: Path) -> "Terraform":
        return replace(self, folder=folder)

    def run(self, *arguments: str) -> str:
        """Returns what it printed."""
        lines: list[str] = []
        status, errors = self._execute(arguments, lines.append)
        if status:
            raise TerraformError(arguments[0], _plain(errors or "".join(lines)))
        return "".join(lines)

    def stream(self, *arguments: str, listen: Callable[[Event], None] = lambda _: None) -> None:
        """Run `plan` or `apply`, passing on each event of its machine-readable output."""
        problems: list[str] = []

        def on_line(line: str) -> None:
            try:
                event = json.loads(line)
                kind = event["type"]
            except (ValueError, KeyError, TypeError):
                problems.append(line.rstrip())
                return
            if kind != "diagnostic":
                listen(event)
            elif event["diagnostic"]["severity"] == "error":
                problems.append(_describe(event["diagnostic"]))
            elif not re.search("targeting|may be incomplete", event["diagnostic"]["summary"]):
                warn(_describe(event["diagnostic"]))

        command, *rest = arguments
        flags = ("-json", "-input=false", WAIT_FOR_LOCK)
        status, errors = self._execute((command, *flags, *rest), on_line)
        if status:
            detail = "\n".join([*problems, _plain(errors)]).strip()
            raise TerraformError(command, detail or f"it ended with status {status}")

    def interactive(self, arguments: Sequence[str]) -> int:
        """Hand over the terminal, which then sends Ctrl-C to Terraform by itself."""
        child = subprocess.Popen(
            [self.binary, *arguments], cwd=self.folder, env=self.variables, umask=_PRIVATE
        )
        with _on_stop(lambda number: None if number == signal.SIGINT else child.terminate()):
            status = child.wait()
        return status if status >= 0 else 128 - status

    def _execute(self, arguments: Sequence[str], on_line: Callable[[str], None]) -> tuple[int, str]:
        # In its own session Terraform gets each Ctrl-C exactly once, from us. A second one would
        # make it quit without saving the state.
        own = {"TF_DATA_DIR": str(self.data_dir), "TF_WORKSPACE": "default", "TF_INPUT": "0"}
        interrupts = 0
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors,
            subprocess.Popen(
                [self.binary, *arguments],
                cwd=self.folder,
                env={**self.variables, **own, "TF_IN_AUTOMATION": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
                umask=_PRIVATE,
            ) as child,
        ):

            def interrupt(number: int) -> None:
                nonlocal interrupts
                if os.name == "posix" and (not interrupts or number == signal.SIGINT):
                    child.send_signal(signal.SIGINT)
                interrupts += 1
                if interrupts == 1:
                    say("Stopping: Terraform is saving its state. Ctrl-C again could lose it.")

            with _on_stop(interrupt):
                assert child.stdout is not None
                for line in child.stdout:
                    on_line(line)
                status = child.wait()
            if interrupts:
                raise InterruptedRunError(f"terraform {arguments[0]} was interrupted")
            errors.seek(0)
            return status, errors.read()


@contextmanager
def _on_stop(handler: Callable[[int], object]) -> Iterator[None]:
    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    # Under nohup SIGHUP is ignored, and must stay so.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {n: signal.signal(n, lambda number, _: handler(number)) for n in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _describe(diagnostic: Event) -> str:
    subject = f"{diagnostic['address']}: " if diagnostic.get("address") else ""
    parts = dict.fromkeys([diagnostic["summary"], diagnostic.get("detail", "")])  # Often the same.
    text = re.sub(r"(?<=already exists) - to be managed via Terraform.*", "", "\n".join(parts))
    return f"{subject}{text}".strip()


def _plain(text: str) -> str:
    """Without the colours and the frame that Terraform draws around a message."""
    return re.sub(r"(?m)^[╷│╵] ?", "", re.sub(r"\x1b\[[0-9;]*m", "", text)).strip()
