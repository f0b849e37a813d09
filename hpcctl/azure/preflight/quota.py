"""Adds up the cores that a site needs, and holds them against the subscription's quotas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcctl.azure.client import Json
from hpcctl.azure.preflight.offers import capability, quota_key, unused
from hpcctl.azure.preflight.registry import not_checked
from hpcctl.site.findings import Finding
from hpcctl.site.machines import Machines

_LABELS = {"cores": "total regional", "lowPriorityCores": "Spot"}


def _by_quota(groups: Sequence[Machines], skus: dict[str, Json]) -> dict[str, dict[Machines, int]]:
    cores: dict[str, dict[Machines, int]] = defaultdict(lambda: defaultdict(int))
    for group in groups:
        if sku := skus.get(group.size.lower()):
            for quota in group.quotas(sku["family"]):
                cores[quota][group] += group.number * int(capability(sku, "vCPUs") or "")
    return cores


def shortfalls(
    wanted: Sequence[Machines],
    running: Sequence[Machines],
    skus: dict[str, Json],
    usages: list[Json],
    region: str,
) -> Iterator[Finding]:
    """Azure's usage already includes `running`, so those cores count as available."""
    free, own = unused(usages), _by_quota(running, skus)
    for quota, cores in _by_quota(wanted, skus).items():
        label, path = _LABELS.get(quota, quota), max(cores, key=cores.__getitem__).path
        if quota_key(quota) not in free:
            yield not_checked(f"the {label} quota", path, "Azure does not list it")
            continue
        has = max(0, free[quota_key(quota)]) + sum(own.get(quota, {}).values())
        fixed = sum(number for group, number in cores.items() if not group.is_ceiling)
        needs = fixed if fixed > has else sum(cores.values())
        if needs > has:
            yield Finding(
                "error" if fixed > has else "warning",
                "quota" if fixed > has else "quota-ceiling",
                path,
                f"{label} vCPU quota in {region}: needs {needs}, has {has}"
                + ("" if fixed > has else ", if every node runs at once"),
                f"ask for {needs - has} more under Quotas in the Azure portal",
            )
