"""Which traffic each subnet admits. Priorities are fixed, so adding a block renumbers nothing."""

from typing import Literal, NamedTuple

from hpcctl.site.layout import Layout

_ANY = ("*",)
_VNET = ("VirtualNetwork",)
_LUSTRE_PORTS = ("988", "1019-1023")
_BASTION_PORTS = ("8080", "5701")


class Flow(NamedTuple):
    """One security rule. A source or destination is `*`, a service tag or a range."""

    priority: int
    name: str
    sources: tuple[str, ...]
    ports: tuple[str, ...] = _ANY
    protocol: Literal["Tcp", "*"] = "Tcp"
    destination: str = "*"
    direction: Literal["Inbound", "Outbound"] = "Inbound"
    access: Literal["Allow", "Deny"] = "Allow"


def flows(layout: Layout) -> dict[str, list[Flow]]:
    """By subnet role. A rule whose source subnet is not built is left out."""

    def subnet(role: str) -> tuple[str, ...]:
        return (str(layout.ranges[role]),) if role in layout.ranges else ()

    # Azure's default rule admits the whole network, so allowing alone restricts nothing.
    deny_all = Flow(4096, "deny-other-inbound", _ANY, protocol="*", access="Deny")
    deny_network = deny_all._replace(sources=_VNET)
    server = subnet("cyclecloud") if layout.site.cyclecloud else ()
    people = (*subnet("bastion"), *map(str, layout.direct_sources))
    outside = tuple(map(str, layout.bastion_sources))
    if layout.site.network.existing:  # These are only requests to its owners, who may narrow them.
        people, outside = people or _VNET, outside or ("Internet",)
    jumpbox = layout.site.jumpbox
    has_metrics = any(pool.dcgm_exporter for pool in layout.site.gpu_pools.values())
    by_role = {
        "bastion": [*_bastion_flows(outside), deny_all],
        "cyclecloud": [
            Flow(100, "people-to-server", people if server else (), ("22", "443")),
            Flow(110, "nodes-to-server", subnet("hpc") if server else (), ("9443", "5672")),
            Flow(120, "jumpbox-to-server", subnet("jumpbox") if server else (), ("22", "443")),
            deny_all,
        ],
        "lustre": [
            Flow(100, "within-lustre", subnet("lustre"), protocol="*"),
            Flow(110, "nodes-to-lustre", subnet("hpc"), _LUSTRE_PORTS),
            Flow(120, "monitor-to-lustre", ("AzureMonitor",), destination="VirtualNetwork"),
            deny_network,
        ],
        "hpc": [
            Flow(100, "between-nodes", subnet("hpc"), protocol="*"),
            Flow(110, "people-to-nodes", people, ("22",)),
            Flow(120, "server-to-nodes", server, ("22",)),
            Flow(130, "lustre-to-nodes", subnet("lustre"), _LUSTRE_PORTS),
            Flow(140, "jumpbox-to-nodes", subnet("jumpbox"), ("22",)),
            Flow(150, "jumpbox-to-metrics", subnet("jumpbox") if has_metrics else (), ("9400",)),
            deny_network,
        ],
        "jumpbox": [
            Flow(
                100,
                "people-to-jumpbox",
                people,
                ("3389" if jumpbox and jumpbox.os == "windows" else "22",),
            ),
            deny_all,
        ],
    }
    return {role: [flow for flow in by_role[role] if flow.sources] for role in layout.ranges}


def _bastion_flows(allowed_ips: tuple[str, ...]) -> list[Flow]:
    """Azure refuses a group on this subnet unless it has all eight."""
    return [
        Flow(100, "allowed-ips", allowed_ips, ("443",)),
        Flow(110, "gateway-manager", ("GatewayManager",), ("443",)),
        Flow(120, "health-probes", ("AzureLoadBalancer",), ("443",)),
        Flow(130, "between-hosts-in", _VNET, _BASTION_PORTS, "*", "VirtualNetwork"),
        Flow(200, "to-targets", _ANY, ("22", "3389", "443"), "*", "VirtualNetwork", "Outbound"),
        Flow(210, "to-azure", _ANY, ("443",), "Tcp", "AzureCloud", "Outbound"),
        Flow(220, "between-hosts-out", _VNET, _BASTION_PORTS, "*", "VirtualNetwork", "Outbound"),
        Flow(230, "certificate-checks", _ANY, ("80",), "*", "Internet", "Outbound"),
    ]
