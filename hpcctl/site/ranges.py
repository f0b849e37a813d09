"""Subnet ranges. They follow from the `network` block alone, so other blocks never move them."""

from collections.abc import Iterable
from ipaddress import IPv4Network

from hpcctl.site.network_model import Network

ROLES = ("bastion", "cyclecloud", "lustre", "hpc", "jumpbox")
SMALLEST_PREFIX = {"bastion": 26, "cyclecloud": 28, "lustre": 27, "hpc": 28, "jumpbox": 29}
RESERVED_ADDRESSES = 5
PRIVATE_RANGES = [IPv4Network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


def is_private(cidr: IPv4Network) -> bool:
    """RFC 1918 only. `IPv4Network.is_private` also counts the documentation ranges."""
    return any(cidr.subnet_of(private) for private in PRIVATE_RANGES)


def plan_ranges(network: Network) -> dict[str, IPv4Network]:
    """A range for every role, built or not. A role that finds no room is left out."""
    space = network.address_space
    ranges: dict[str, IPv4Network] = {
        role: cidr for role in ROLES if (cidr := getattr(network.subnets, role).cidr)
    }
    if network.existing or not space:
        return ranges
    usual = _usual_ranges(space)
    for role, cidr in usual.items():
        fits = cidr.subnet_of(space) and not any(map(cidr.overlaps, ranges.values()))
        if fits and role not in ranges:
            ranges[role] = cidr
    for role in [role for role in ROLES if role not in ranges]:
        prefixes = range(usual[role].prefixlen, SMALLEST_PREFIX[role] + 1)
        candidates = (first_free(space, prefix, ranges.values()) for prefix in prefixes)
        if found := next(filter(None, candidates), None):
            ranges[role] = found
    return ranges


def first_free(space: IPv4Network, prefix: int, taken: Iterable[IPv4Network]) -> IPv4Network | None:
    size = 2 ** (32 - prefix)
    start = int(space.network_address)
    for other in sorted(taken):
        if start + size <= int(other.network_address):
            break
        after = int(other.broadcast_address) + 1
        start = max(start, -(-after // size) * size)
    fits = start + size - 1 <= int(space.broadcast_address)
    return IPv4Network((start, prefix)) if fits else None


def _usual_ranges(space: IPv4Network) -> dict[str, IPv4Network]:
    """Deployed sites depend on these numbers: a subnet in use cannot be moved."""
    total = max(256, min(space.num_addresses, 2**16))
    hpc = max(total // 4, min(total // 2, 512))
    lustre = min(hpc // 2, 1024)
    offsets_and_sizes = {
        "bastion": (0, 64),
        "cyclecloud": (64, 32),
        "lustre": (lustre, lustre) if total > 256 else (96, 32),
        "hpc": (hpc, hpc),
        "jumpbox": (96, 16),
    }
    base = int(space.network_address) // 256 * 256
    return {
        role: IPv4Network((base + offset, 33 - size.bit_length()))
        for role, (offset, size) in offsets_and_sizes.items()
    }
