"""Changes to the state that leave Azure alone."""

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

from hpcctl.errors import HpcctlError
from hpcctl.site.findings import nearest
from hpcctl.terraform.backups import Backup
from hpcctl.terraform.kinds import block_of, within_block
from hpcctl.terraform.runner import WAIT_FOR_LOCK, TerraformError
from hpcctl.terraform.state import State
from hpcctl.terraform.store import CorruptStateError
from hpcctl.terraform.workspace import Workspace


def select(state: State, patterns: Sequence[str]) -> list[str]:
    """Addresses by themselves, by glob or by block. A pattern that matches nothing is an error."""
    chosen: set[str] = set()
    for pattern in patterns:
        found = [
            address
            for address in state.instances
            if address == pattern
            or fnmatch.fnmatchcase(address, pattern)
            or fnmatch.fnmatchcase(block_of(address), pattern)
            or within_block(block_of(address), pattern)
        ]
        if not found:
            close = nearest(pattern, [*state.instances, *map(block_of, state.instances)])
            hint = f"did you mean {close}?" if close else "`hpcctl state list` shows what is there"
            raise HpcctlError(f"nothing in the state matches {pattern!r}", hint)
        chosen.update(found)
    return sorted(chosen)


def forget(space: Workspace, addresses: Sequence[str]) -> None:
    # Terraform insists on a backup of its own, which it would leave readable to all.
    with space.scratch(space.config, own_code=False) as scratch:
        spare = f"-backup={scratch.folder / 'spare.tfstate'}"
        space.terraform.run("state", "rm", WAIT_FOR_LOCK, spare, *addresses)


def choose_backup(backups: list[Backup], name: str) -> Backup:
    if not backups:
        raise HpcctlError("this site has no backup", "`hpcctl import-drift` rebuilds a lost state")
    if name == "latest":
        return backups[-1]
    for backup in backups:
        if name.endswith((backup.name, backup.file.name)):
            return backup
    raise HpcctlError(f"there is no backup named {name!r}", "`hpcctl state restore` lists them")


def restore(space: Workspace, backup: Backup) -> None:
    if not space.site.state:
        try:
            space.store.read()
        except CorruptStateError:
            file = space.paths.local_state
            space.backups.keep(file.read_bytes(), "before-restore.corrupt")
            file.unlink()
    current = space.open()
    with space.changing_state("restore"):
        # Newer than what it replaces, so that a plan saved before now counts as stale.
        serials = (state.document.get("serial", 0) for state in (current, backup.state))
        backup.state.document["serial"] = max(serials)
        space.store.write(backup.state.successor(), force=True)


class Lock(NamedTuple):
    id: str
    holder: str


def current_lock(space: Workspace) -> Lock | None:
    """Of a remote state. Terraform tells who holds it only when asked to break another lock."""
    try:
        space.terraform.run("force-unlock", "-force", "no-such-lock")
    except TerraformError as error:
        fields = dict(re.findall(r"(?m)^\s*(ID|Who|Operation|Created): +(.+)$", error.detail))
        if "ID" in fields:
            holder = "{Who} ({Operation}, since {Created})".format_map(
                dict.fromkeys(("Who", "Operation", "Created"), "unknown") | fields
            )
            return Lock(fields["ID"].strip(), holder)
        if "terraformlockid" not in error.detail and "404" not in error.detail:
            raise
    return None


def unlock(space: Workspace, lock: Lock) -> None:
    space.terraform.run("force-unlock", "-force", lock.id)
