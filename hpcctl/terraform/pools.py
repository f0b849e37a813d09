"""What a plan means for the running nodes of GPU pools."""

from hpcctl.console import warn
from hpcctl.terraform.config import Json
from hpcctl.terraform.kinds import SCALE_SET, SCHEDULE, block_of, type_of
from hpcctl.terraform.plan import Change, Plan

_FOR_NEW_NODES = {
    "sku",
    "source_image_reference",
    "source_image_id",
    "os_disk",
    "custom_data",
    "admin_ssh_key",
}


def takes_nodes_away(change: Change, plan: Plan) -> bool:
    """Of a change that deletes nothing. A schedule does so at its next turn."""
    before, after = change.raw.get("before"), change.raw.get("after") or {}
    if type_of(change.address) == SCALE_SET and before:
        return bool(after["instances"] < before["instances"])
    if type_of(change.address) != SCHEDULE:
        return False
    if not before:
        return change.address.replace(SCHEDULE, SCALE_SET) in plan.existing
    old, new = _turns(before), _turns(after)
    return any(
        name not in old or new[name][0] != old[name][0] or new[name][1] < old[name][1]
        for name in new
    )


def _turns(schedule: Json) -> dict[str, tuple[Json, int]]:
    return {p["name"]: (p["recurrence"], p["capacity"][0]["maximum"]) for p in schedule["profile"]}


def warn_of_running_nodes(plan: Plan) -> None:
    for change in plan.changes:
        is_update = type_of(change.address) == SCALE_SET and change.action == "update"
        if is_update and _FOR_NEW_NODES & set(change.arguments):
            warn(
                f"only new nodes of {block_of(change.address)} get this change. `hpcctl gpu "
                f"configure` brings GPU settings to the others; `--replace {change.address}` "
                "replaces them all"
            )
