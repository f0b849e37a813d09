"""Batch. Its quota belongs to the account, and can be zero on a new one."""

from collections.abc import Iterator

from hpcctl.azure.client import Json
from hpcctl.azure.preflight.offers import capability, quota_key
from hpcctl.azure.preflight.registry import Subject, check, same_region
from hpcctl.catalog.api import BATCH_API
from hpcctl.site.findings import Finding, nearest
from hpcctl.site.machines import Machines, machines

_ACCOUNTS = "Microsoft.Batch/batchAccounts"
_ASK = "ask for more under Quotas on the Batch account's page in the Azure portal"


def _account(subject: Subject) -> Json | None:
    return subject.deployed(f"{_ACCOUNTS}/{subject.layout.batch_account}", BATCH_API)


def _regional(subject: Subject, tail: str) -> str:
    return subject.route(f"Microsoft.Batch/locations/{subject.region}/{tail}")


@check("the room for a Batch account", "batch")
def new_account(subject: Subject) -> Iterator[Finding]:
    if not (name := subject.layout.batch_account) or _account(subject):
        return
    yield Finding(
        "warning",
        "batch-quota",
        ("batch",),
        "a Batch account's quota is known only once it exists, and a new one may have none",
        "run `hpcctl doctor` again after the apply",
    )
    question = {"name": name, "type": _ACCOUNTS}
    answer = subject.azure.call(
        "POST", _regional(subject, "checkNameAvailability"), BATCH_API, question
    )
    existing = subject.azure.items(subject.route(_ACCOUNTS), BATCH_API)
    others = [item for item in existing if not subject.layout.has_tagged(item)]
    is_moving = any(item["name"] == name for item in existing if item not in others)
    if not (answer["nameAvailable"] or is_moving):
        message, hint = f"the Batch account name {name} is taken", "choose another batch.name"
        yield Finding("error", "batch-name-taken", ("batch", "name"), message, hint)
    most = subject.azure.call("GET", _regional(subject, "quotas"), BATCH_API)["accountQuota"]
    if sum(same_region(item["location"], subject.region) for item in others) >= most:
        message = f"this subscription may have {most} Batch accounts in {subject.region}, and has"
        hint = "delete one, or ask Azure support for more"
        yield Finding("error", "batch-quota", ("batch",), f"{message} them", hint)


@check("Batch's sizes and quota", "batch")
def sizes_and_quota(subject: Subject) -> Iterator[Finding]:
    if not (wanted := [g for g in machines(subject.layout) if g.in_batch and g.number]):
        return
    listed = subject.azure.items(_regional(subject, "virtualMachineSkus"), BATCH_API)
    if not (skus := {item["name"].lower(): item for item in listed}):
        raise ValueError("no size at all is listed")
    for path, size in dict.fromkeys((g.path, g.size) for g in wanted if g.size.lower() not in skus):
        close = nearest(size, [item["name"] for item in listed])
        hint = f"use {close}, which is" if close else "see `az batch location list-skus`"
        message = f"{size} is not offered by Batch in {subject.region}"
        yield Finding("error", "size-unavailable", path, message, hint)
    if account := _account(subject):
        its, pools = account["properties"], len(subject.layout.batch_pools)
        if pools > its["poolQuota"]:
            message = f"Batch pool quota: needs {pools}, has {its['poolQuota']}"
            yield Finding("error", "batch-quota", ("batch", "pools"), message, _ASK)
        yield from _cores([g for g in wanted if g.size.lower() in skus], skus, its)


def _cores(wanted: list[Machines], skus: dict[str, Json], account: Json) -> Iterator[Finding]:
    limits = {
        "cores": ("dedicated", account["dedicatedCoreQuota"]),
        "lowprioritycores": ("Spot", account["lowPriorityCoreQuota"]),
    }
    if account.get("dedicatedCoreQuotaPerVMFamilyEnforced"):
        families = account["dedicatedCoreQuotaPerVMFamily"]
        limits |= {quota_key(item["name"]): (item["name"], item["coreQuota"]) for item in families}

    def cores(group: Machines) -> int:
        return int(capability(skus[group.size.lower()], "vCPUs") or "")

    for key, (label, has) in limits.items():
        groups = [
            g for g in wanted if key in map(quota_key, g.quotas(skus[g.size.lower()]["familyName"]))
        ]
        if (needs := sum(group.number * cores(group) for group in groups)) > has:
            # A pool that scales can work with less, as long as one node fits.
            fixed = sum(group.number * cores(group) for group in groups if not group.is_ceiling)
            is_stuck = max(fixed, *map(cores, groups)) > has
            yield Finding(
                "error" if is_stuck else "warning",
                "batch-quota" if is_stuck else "quota-ceiling",
                groups[0].path,
                f"Batch {label} core quota: needs {needs}, has {has}"
                + ("" if is_stuck else ", if every node runs at once"),
                _ASK,
            )
