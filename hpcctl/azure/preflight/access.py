"""The subscription, the caller's rights, resource providers and the HPC Cache principal."""

import fnmatch
from collections.abc import Iterator

from hpcctl.azure.client import AzureError, Json
from hpcctl.azure.preflight.registry import Subject, check
from hpcctl.catalog.api import AUTHORIZATION_API, RESOURCES_API
from hpcctl.catalog.azure import HPC_CACHE_APPLICATION_ID, ROLE_IDS
from hpcctl.site.findings import Finding
from hpcctl.site.grants import grants
from hpcctl.site.layout import SITE_TAG

_AUTHORIZATION = "providers/Microsoft.Authorization"


def subscription(subject: Subject) -> Iterator[Finding]:
    name, path = subject.azure.subscription.rpartition("/")[2], ("subscription",)
    try:
        state = subject.azure.call("GET", subject.azure.subscription, "2022-12-01")["state"]
    except AzureError as error:
        if error.status != 404:
            raise
        message = f"this login has no subscription {name}"
        yield Finding("error", "subscription", path, message, "`az account list` shows yours")
        return
    # A subscription that is past due still works.
    if state not in ("Enabled", "PastDue"):
        message = f"subscription {name} is {state}, so nothing can be created in it"
        yield Finding("error", "subscription", path, message, "have its owner reactivate it")


@check("who owns the resource group", "resource_group")
def group_owner(subject: Subject) -> Iterator[Finding]:
    """Only a warning, as the tag also differs just after `suffix` was changed."""
    group = subject.azure.get(subject.group, RESOURCES_API) or {}
    owner = (group.get("tags") or {}).get(SITE_TAG)
    if owner and owner != subject.layout.owner:
        message = f"{subject.layout.resource_group} is tagged as belonging to the site {owner}"
        yield Finding("warning", "group-taken", ("resource_group",), message, "use another name")


def _permits(permissions: list[Json], action: str) -> bool:
    def matches(patterns: list[str] | None) -> bool:
        return any(fnmatch.fnmatchcase(action.lower(), item.lower()) for item in patterns or [])

    return any(matches(p["actions"]) and not matches(p.get("notActions")) for p in permissions)


def _permissions(subject: Subject, scope: str) -> list[Json]:
    held = subject.azure.items(f"{scope}/{_AUTHORIZATION}/permissions", AUTHORIZATION_API)
    if not held:  # Someone with no role at all could not have asked.
        raise ValueError("no permission at all is listed")
    return held


@check("the right to create the site and assign its roles", "rbac")
def permissions(subject: Subject) -> Iterator[Finding]:
    exists = subject.azure.get(subject.group, RESOURCES_API) is not None
    scope = subject.group if exists else subject.azure.subscription
    held = _permissions(subject, scope)
    if not exists and not _permits(held, "Microsoft.Resources/subscriptions/resourceGroups/write"):
        message, hint = "you may not create a resource group", f"ask for Contributor on {scope}"
        yield Finding("error", "permission", ("resource_group",), message, hint)
    may_assign = _permits(held, "Microsoft.Authorization/roleAssignments/write")
    if grants(subject.layout) and not may_assign and not (exists and _roles_exist(subject)):
        yield Finding(
            "error",
            "role-assignment-permission",
            ("rbac",),
            "you may not write role assignments, and the site needs some",
            f"ask for Role Based Access Control Administrator on {scope}",
        )


def _roles_exist(subject: Subject) -> bool:
    """A Contributor may still change a site whose roles someone else has deployed."""
    scopes = {"group": subject.group} | {
        key: f"{subject.group}/providers/Microsoft.Storage/storageAccounts/{account.name}"
        for key, account in subject.layout.accounts.items()
    }
    path = f"{subject.group}/{_AUTHORIZATION}/roleAssignments"
    assigned = [item["properties"] for item in subject.azure.items(path, AUTHORIZATION_API)]
    present = {(a["scope"].lower(), a["roleDefinitionId"].rsplit("/", 1)[-1]) for a in assigned}
    needed = {(scopes[g.scope].lower(), ROLE_IDS[g.role]) for g in grants(subject.layout)}
    return needed <= present


def _registrations(subject: Subject) -> dict[str, str]:
    listed = subject.azure.items(f"{subject.azure.subscription}/providers", RESOURCES_API)
    return {item["namespace"].lower(): item["registrationState"] for item in listed}


@check("resource providers")
def resource_providers(subject: Subject) -> Iterator[Finding]:
    states = _registrations(subject)
    needed = subject.layout.resource_providers
    for name in [name for name in needed if name.lower() not in states]:
        message, hint = f"this cloud does not offer {name}", "remove the block that needs it"
        yield Finding("error", "resource-provider", (), message, hint)
    waiting = [name for name in needed if states.get(name.lower(), "Registered") != "Registered"]
    if not waiting:
        return
    message = f"not registered in this subscription: {', '.join(waiting)}"
    yield Finding("warning", "resource-provider", (), message, "the next plan registers them")
    held = _permissions(subject, subject.azure.subscription)
    for name in waiting:
        if not _permits(held, f"{name}/register/action"):
            hint = f"have an owner run `az provider register --namespace {name}`"
            yield Finding("error", "resource-provider", (), f"you may not register {name}", hint)


@check("the HPC Cache Resource Provider principal", "rbac", "hpc_cache_object_id")
def hpc_cache_principal(subject: Subject) -> Iterator[Finding]:
    layout = subject.layout
    if not layout.has_blob_link or layout.site.rbac.hpc_cache_object_id:
        return
    if subject.azure.service_principal(HPC_CACHE_APPLICATION_ID) is None:
        is_registered = _registrations(subject).get("microsoft.storagecache") == "Registered"
        yield Finding(
            "error" if is_registered else "warning",
            "hpc-cache-principal",
            ("rbac", "hpc_cache_object_id"),
            "this tenant has no HPC Cache Resource Provider, which a blob link needs",
            "run `az provider register --namespace Microsoft.StorageCache --wait`, or set this key",
        )
