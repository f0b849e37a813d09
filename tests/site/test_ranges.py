import itertools
from ipaddress import IPv4Network

import pytest

from hpcctl.site.layout import Layout
from tests.support.sites import DROP, site_with


def ranges(changes):
    return {role: str(cidr) for role, cidr in Layout(site_with(changes)).ranges.items()}


@pytest.mark.parametrize(
    ("prefix", "lustre", "hpc"),
    [
        (24, "10.0.0.96/27", "10.0.0.128/25"),
        (23, "10.0.0.128/25", "10.0.1.0/24"),
        (22, "10.0.1.0/24", "10.0.2.0/23"),
        (21, "10.0.1.0/24", "10.0.2.0/23"),
        (20, "10.0.2.0/23", "10.0.4.0/22"),
        (19, "10.0.4.0/22", "10.0.8.0/21"),
        (18, "10.0.4.0/22", "10.0.16.0/20"),
        (17, "10.0.4.0/22", "10.0.32.0/19"),
        (16, "10.0.4.0/22", "10.0.64.0/18"),
        (8, "10.0.4.0/22", "10.0.64.0/18"),
    ],
)
def test_planned_ranges_are_permanent(prefix, lustre, hpc):
    """Deployed sites sit on these. Never refresh them to match the code."""
    assert ranges({"network.address_space": f"10.0.0.0/{prefix}"}) == {
        "bastion": "10.0.0.0/26",
        "cyclecloud": "10.0.0.64/27",
        "lustre": lustre,
        "hpc": hpc,
    }


@pytest.mark.parametrize("given", [{}, {"network.subnets.hpc.cidr": "10.0.0.0/20"}])
def test_no_block_moves_a_range(given):
    full = ranges(given)
    assert not any(
        IPv4Network(one).overlaps(IPv4Network(other))
        for one, other in itertools.combinations(full.values(), 2)
    )
    removals = [("bastion", False), ("cyclecloud", DROP), ("lustre", DROP)]
    for count in (1, 2, 3):
        for removed in itertools.combinations(removals, count):
            assert ranges(given | dict(removed)).items() <= full.items()
