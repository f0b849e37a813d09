"""Which of the roles that a site needs are assigned, for when another team assigns them."""

import fnmatch
from collections.abc import Sequence
from typing import NamedTuple

from hpcctl.azure.client import Azure, AzureError, Json
from hpcctl.catalog.api import AUTHORIZATION_API, COMPUTE_API, IDENTITY_API
from hpcctl.catalog.azure import ROLES
from hpcctl.site.grants import Grant, grants, holder_name
from hpcctl.site.layout import Layout
from hpcctl.site.scopes import scope_ids

_AUTHORIZATION = "providers/Microsoft.Authorization"


class Awaited(NamedTuple):
    grant: Grant
    scope_id: str
    principal_id: str | None
    holder_name: str

    def __str__(self) -> str:
        principal = f" ({self.principal_id})" if self.principal_id else ""
        return f"{self.grant.role} for the {self.holder_name}{principal} on {self.scope_id}"


def permits(permissions: Sequence[Json], action: str, *, is_data: bool = False) -> bool:
    def matches(patterns: list[str] | None) -> bool:
        return any(fnmatch.fnmatchcase(action.lower(), item.lower()) for item in patterns or [])

    allowed, barred = ("dataActions", "notDataActions") if is_data else ("actions", "notActions")
    return any(matches(p.get(allowed)) and not matches(p.get(barred)) for p in permissions)


def assignments_at(azure: Azure, scope: str, principal: str | None = None) -> list[Json]:
    """Those that apply there. For a principal, also those of the groups that it is in."""
    where = "atScope()" + (f" and assignedTo('{principal}')" if principal else "")
    try:
        return azure.items(f"{scope}/{_AUTHORIZATION}/roleAssignments", AUTHORIZATION_API, where)
    except AzureError as error:
        if error.status != 404:
            raise
        return []


def principal_ids(azure: Azure, layout: Layout) -> dict[str, str | None]:
    """By holder. None for one that does not exist yet, or that only Graph could tell."""
    scopes = scope_ids(layout, azure.subscription_id)

    def find(holder: str) -> str | None:
        if holder == "lustre":
            return layout.site.rbac.hpc_cache_object_id
        if path := scopes.get(f"{holder}_identity"):
            identity = azure.get(path, IDENTITY_API) or {}
        else:
            path = f"{scopes['group']}/providers/Microsoft.Compute/virtualMachines/{layout.server}"
            identity = {"properties": (azure.get(path, COMPUTE_API) or {}).get("identity")}
        principal: str | None = (identity.get("properties") or {}).get("principalId")
        return principal

    return {holder: find(holder) for holder in dict.fromkeys(g.holder for g in grants(layout))}


def awaited(azure: Azure, layout: Layout) -> list[Awaited]:
    scopes, principals = scope_ids(layout, azure.subscription_id), principal_ids(azure, layout)
    missing = []
    for grant in grants(layout):
        scope, principal = scopes[grant.scope], principals[grant.holder]
        if principal:
            is_held = _holds(azure, scope, principal, grant.role)
        else:
            is_held = grant.holder == "lustre" and _someone_is_lustre(azure, layout, scope)
        if not is_held:
            missing.append(Awaited(grant, scope, principal, holder_name(layout, grant.holder)))
    return missing


def _role_id(assignment: Json) -> str:
    return str(assignment["properties"]["roleDefinitionId"]).rsplit("/", 1)[-1].lower()


def _holds(azure: Azure, scope: str, principal: str, role_name: str) -> bool:
    """By that role, or by any other that allows what it is wanted for."""
    role, held = ROLES[role_name], set(map(_role_id, assignments_at(azure, scope, principal)))
    paths = (f"{scope}/{_AUTHORIZATION}/roleDefinitions/{other}" for other in sorted(held))
    return role.id in held or any(
        permits(
            azure.call("GET", path, AUTHORIZATION_API)["properties"]["permissions"],
            role.action or role.data_action,
            is_data=not role.action,
        )
        for path in paths
    )


def _someone_is_lustre(azure: Azure, layout: Layout, scope: str) -> bool:
    """Without Graph its principal is unknown, so take any service that has all of its roles."""
    present = assignments_at(azure, scope)
    services = [a for a in present if a["properties"].get("principalType") == "ServicePrincipal"]
    holders = [
        {a["properties"]["principalId"] for a in services if _role_id(a) == ROLES[grant.role].id}
        for grant in grants(layout)
        if grant.holder == "lustre"
    ]
    return bool(set.intersection(*holders))
