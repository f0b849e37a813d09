"""Every VM that a site can come to have."""

from collections import Counter
from typing import NamedTuple

from hpcctl.site.findings import KeyPath
from hpcctl.site.layout import Layout


class Machines(NamedTuple):
    path: KeyPath
    """The key that holds the size."""
    size: str
    number: int = 1
    spot: bool = False
    is_ceiling: bool = False
    """Autoscaling may never reach it."""
    zone: str | None = None
    boot_disk_gib: int | None = None
    """None if the image decides."""
    purpose: str = ""
    """Where the key alone does not tell."""

    @property
    def subnet(self) -> str:
        return str(self.path[0]) if self.path[0] in ("cyclecloud", "jumpbox") else "hpc"

    def quotas(self, family: str) -> list[str]:
        """Spot VMs count against one quota of their own, and not against the other two."""
        return ["lowPriorityCores"] if self.spot else [family, "cores"]

    @property
    def in_batch(self) -> bool:
        """Then the quota is the Batch account's, and not the subscription's."""
        return self.path[:1] == ("batch",)


def machines(layout: Layout) -> list[Machines]:
    """Without those of a user's own template, which hpcctl does not read."""
    site = layout.site
    blocks = {"cyclecloud": site.cyclecloud, "jumpbox": site.jumpbox}
    found = [Machines((key, "size"), block.size) for key, block in blocks.items() if block]
    for key, cluster in site.clusters.items():
        if cluster.template:
            continue
        head = Machines(("clusters", key, "head_size"), cluster.head_size)
        found.append(head._replace(zone=layout.head_zone(cluster), purpose="head node"))
        if cluster.login_nodes:
            login = head._replace(number=cluster.login_nodes, purpose="login")
            found.append(login._replace(zone=layout.node_zone))
        found += [
            Machines(
                ("clusters", key, "queues", name, "size"),
                queue.size,
                queue.max_nodes,
                queue.spot,
                is_ceiling=True,
                zone=layout.node_zone,
                boot_disk_gib=queue.boot_disk_gib,
            )
            for name, queue in cluster.queues.items()
        ]
    for key, pool in layout.batch_pools.items():
        nodes = Machines(("batch", "pools", key, "size"), pool.size, is_ceiling=pool.autoscale)
        found.append(nodes._replace(number=pool.dedicated_nodes))
        found += [nodes._replace(number=pool.spot_nodes, spot=True)] if pool.spot_nodes else []
    for key, gpus in site.gpu_pools.items():
        nodes = Machines(("gpu_pools", key, "size"), gpus.size, gpus.nodes, gpus.spot)
        found.append(nodes._replace(zone=layout.pool_zone(key), boot_disk_gib=gpus.boot_disk_gib))
    return found


def addresses_needed(layout: Layout, *, at_full_scale: bool = True) -> Counter[str]:
    """By subnet role. Bastion and Lustre have their own rules of size."""
    needed = Counter[str]()
    for group in machines(layout):
        needed[group.subnet] += group.number if at_full_scale or not group.is_ceiling else 0
    needed["cyclecloud"] += sum(a.settings.private_endpoint for a in layout.accounts.values())
    needed["cyclecloud"] += 2 if layout.site.batch else 0
    return needed
