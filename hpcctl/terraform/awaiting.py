"""Leaves out of a plan what cannot work until another team has assigned roles."""

from typing import NamedTuple

from hpcctl.azure.client import AzureError
from hpcctl.azure.roles import Awaited, awaited
from hpcctl.console import warn
from hpcctl.site.layout import Layout
from hpcctl.terraform.config import Json, freeze, references, resources, without
from hpcctl.terraform.kinds import BATCH_POOL, RUN_COMMAND, WAIT, block_of, type_of
from hpcctl.terraform.state import State
from hpcctl.terraform.workspace import Workspace

# By holder, how the addresses start that first need its roles. The rest depends on these.
_FIRST_USER = {
    "cyclecloud": f"{RUN_COMMAND}.setup",
    "nodes": f"{RUN_COMMAND}.setup",
    "batch": f"{BATCH_POOL}.",
    "lustre": f"{WAIT}.lustre_roles",
}


class Pending(NamedTuple):
    config: Json
    """What can be planned now."""
    roles: list[Awaited]
    held: set[str]

    def report(self) -> None:
        if not self.roles:
            return
        blocks = sorted({block_of(a) for a in self.held if type_of(a) != WAIT})
        names = ["CycleCloud's set-up" if block == "cyclecloud" else block for block in blocks]
        lines = ["the site is waiting for these roles:", *(f"  {role}" for role in self.roles)]
        lines += [f"Held back until then: {', '.join(names)}."] if names else []
        lines += ["Apply, send `hpcctl requirements` to whoever assigns roles, then apply again."]
        warn("\n".join(lines))


def hold_back(space: Workspace, state: State) -> Pending:
    site, declared = space.site, resources(space.config)
    if site.rbac.manage or "role-awaited" in site.ignore:
        return Pending(space.config, [], set())
    try:
        roles = awaited(space.azure, Layout(site))
    except AzureError as error:
        warn(f"cannot tell which roles are assigned, so nothing is held back: {error.message}")
        return Pending(space.config, [], set())
    starts = tuple(_FIRST_USER[role.grant.holder] for role in roles)
    held = {address for address in declared.keys() - state.ids.keys() if address.startswith(starts)}
    while more := {a for a in declared.keys() - held if references(declared[a]) & held}:
        held |= more
    # Leaving out what is deployed would delete it.
    config = without(space.config, held - state.ids.keys(), lambda _: None)
    for address in held & state.ids.keys():
        freeze(resources(config)[address])
    return Pending(config, roles, held)
