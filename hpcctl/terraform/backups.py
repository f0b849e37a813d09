"""Private copies of a site's state. hpcctl never deletes one."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hpcctl.files import write_atomically
from hpcctl.terraform.state import State


class Backup(NamedTuple):
    file: Path
    state: State

    @property
    def name(self) -> str:
        return self.file.stem


class Backups:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, state: State, occasion: str) -> Path | None:
        """None if there is nothing to save."""
        if not state.content:
            return None
        newest = max(self._folder.glob("*.tfstate"), default=None)
        if newest and newest.read_bytes() == state.content:
            return newest
        return self.keep(state.content, f"{occasion}.tfstate")

    def keep(self, content: bytes, ending: str) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
        file = self._folder / f"{stamp}-{ending}"
        write_atomically(file, content)
        return file

    def newest_first(self) -> Iterator[Backup]:
        """Those that can be read."""
        for file in sorted(self._folder.glob("*.tfstate"), reverse=True):
            try:
                state = State.parse(file.read_bytes())
            except ValueError:
                continue
            if state.content:
                yield Backup(file, state)

    def latest(self) -> Backup | None:
        return next(self.newest_first(), None)
