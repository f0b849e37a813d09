"""A CDKTF app of your own: a site's stack, plus a subnet and a resource that hpcctl lacks.

python app.py hpc.yaml
terraform -chdir=cdktf.out/stacks/<name> init
"""

import sys
from ipaddress import IPv4Network

from constructs_lib import Flow, Nsg, Snet
from constructs_lib.bindings import App, azurerm
from hpcctl import load_site
from stacks import SiteStack

app = App()
stack = SiteStack(app, load_site(sys.argv[1]))

from_nodes = Flow(100, "nodes-to-licences", (str(stack.subnets["hpc"].cidr),), ("27000",))
Snet(
    stack,
    "licences",
    vnet=stack.vnet,
    name="licences-snet",
    cidr=IPv4Network("10.0.200.0/28"),
    nsg=Nsg(stack, "licences", group=stack.group, name="licences-nsg", flows=[from_nodes]),
    nat=stack.nat,
)

azurerm.proximity_placement_group.ProximityPlacementGroup(
    stack, "solvers", name="solvers", **stack.group.placement
)

app.synth()
