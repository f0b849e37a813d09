"""Imports many resources in one plan that provably changes nothing."""

from collections.abc import Mapping

from hpcctl.errors import HpcctlError
from hpcctl.site.findings import nearest
from hpcctl.terraform.config import Json, freeze, read_only, references, resources, without
from hpcctl.terraform.drift.locator import Locator
from hpcctl.terraform.drift.ownership import other_owner
from hpcctl.terraform.kinds import KINDS, type_of
from hpcctl.terraform.state import State
from hpcctl.terraform.workspace import Workspace


def id_to_import(
    space: Workspace, state: State, address: str, given: str | None, locator: Locator
) -> str:
    declared = resources(space.config)
    if address not in declared:
        close = nearest(address, declared)
        hint = f"did you mean {close}?" if close else "`hpcctl plan` shows the addresses"
        raise HpcctlError(f"the site has no resource at {address}", hint)
    if address in state.ids:
        raise HpcctlError(f"{address} is in the state already", f"hpcctl state rm {address}")
    found = locator.find(address)
    # The provider is strict about letter case, so prefer our own spelling of the same id.
    if given and not (found and found.id.lower() == given.lower()):
        if not given.lower().startswith("/subscriptions/"):
            raise HpcctlError(f"{given!r} is not a resource id", "leave it out to have it found")
        found = locator.fetch(address, given)
    if not found:
        raise HpcctlError(f"{given or address} is not in Azure", "`hpcctl apply` creates it")
    if not given and (other := other_owner(space, state, address, found, locator)):
        raise HpcctlError(f"{found.id} belongs to {other}", "choose another name, or give its id")
    if twin := state.address_of(type_of(address), found.id):
        hint = f"hpcctl terraform -- state mv {twin} {address}"
        raise HpcctlError(f"{found.id} is in the state already, as {twin}", hint)
    return found.id


def import_resources(
    space: Workspace, state: State, ids: Mapping[str, str], locator: Locator
) -> None:
    """Each object must exist, since one that is missing fails the whole plan."""
    sound = [a for a, item in state.instances.items() if item.get("status") != "tainted"]
    config = _import_config(space.config, {*sound, *ids}, locator)
    config["import"] = [{"to": address, "id": value} for address, value in ids.items()]
    targets = [f"-target={address}" for address in ids]
    with space.plan(config, targets, own_code=False) as plan:
        if plan.changes:
            first = plan.changes[0]
            raise HpcctlError(
                f"nothing was imported: the import would also {first.action} {first.address}",
                "run `hpcctl import-drift` again; Azure may have changed in the meantime",
            )
        space.terraform.stream("apply", str(plan.file))
    _fill_in_unread(space, ids)


def _import_config(config: Json, present: set[str], locator: Locator) -> Json:
    """Only what exists, with every difference ignored.

    A target pulls its dependencies into the plan, and Terraform would create a missing one. So
    those are taken out, and references to them become plain values.
    """
    result = read_only(config)
    for arguments in resources(result).values():
        freeze(arguments)
    return without(result, resources(result).keys() - present, locator.value)


def _fill_in_unread(space: Workspace, imported: Mapping[str, str]) -> None:
    """Otherwise they would take effect only after an update, which writes to Azure."""
    unread = [(a, name) for a in imported for name in KINDS[type_of(a)].unread]
    if not unread:
        return
    state, declared = space.store.read(), resources(space.config)
    # Only a plan can work out what refers to another resource.
    if computed := [(a, name) for a, name in unread if references(declared[a].get(name))]:
        targets = [f"-target={address}" for address, _ in computed]
        with space.plan(read_only(space.config), targets) as plan:
            planned = {change.address: change.raw["after"] for change in plan.changes}
        for address, name in computed:
            declared[address] = declared[address] | {name: planned.get(address, {}).get(name)}
    for address, name in unread:
        block, _, argument = name.rpartition(".")
        attributes, wanted = state.instances[address]["attributes"], declared[address]
        for target in attributes[block] if block else [attributes]:
            target[argument] = (wanted.get(block, {}) if block else wanted).get(argument)
    space.store.write(state.successor())
