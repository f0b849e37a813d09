"""What other teams have built before the landing-zone and spoke examples arrive."""

from .arm import Arm
from .model import HUB_SUBSCRIPTION, SUBSCRIPTION, Json
from .policies import DENIALS
from .store import group_of

NETWORK = (
    f"{SUBSCRIPTION}/resourceGroups/rg-net/providers/Microsoft.Network/virtualNetworks/vnet-spoke"
)
_HUB_NETWORKING = f"{HUB_SUBSCRIPTION}/resourceGroups/rg-hub/providers/Microsoft.Network"
HUB = f"{_HUB_NETWORKING}/virtualNetworks/vnet-hub"
BLOB_ZONE = f"{_HUB_NETWORKING}/privateDnsZones/privatelink.blob.core.windows.net"
_SHARED = f"{SUBSCRIPTION}/resourceGroups/rg-shared/providers"
ACCOUNT = f"{_SHARED}/Microsoft.Storage/storageAccounts/companydata"
SERVER_IDENTITY = f"{_SHARED}/Microsoft.ManagedIdentity/userAssignedIdentities/server"
NODE_IDENTITY = f"{_SHARED}/Microsoft.ManagedIdentity/userAssignedIdentities/nodes"


def network(space: str, subnets: dict[str, str]) -> Json:
    listed = [{"name": k, "properties": {"addressPrefix": v}} for k, v in subnets.items()]
    return {"properties": {"addressSpace": {"addressPrefixes": [space]}, "subnets": listed}}


def create(arm: Arm, resource_id: str, body: Json) -> None:
    for path, content in [(group_of(resource_id), {}), (resource_id, body)]:
        if not arm.store.get(path):
            arm.put(path, {"location": "westeurope", **content})


def move_in(arm: Arm) -> None:
    """Builds it all, and assigns every policy."""
    subnets = {
        "snet-management": "10.40.0.0/27",
        "snet-lustre": "10.40.1.0/24",
        "snet-compute": "10.40.4.0/22",
    }
    create(arm, NETWORK, network("10.40.0.0/16", subnets))
    services = {"AzureFirewallSubnet": "10.0.0.0/26", "GatewaySubnet": "10.0.1.0/27"}
    create(arm, HUB, network("10.0.0.0/22", services))
    create(arm, BLOB_ZONE, {"location": "global"})
    create(arm, ACCOUNT, {"kind": "StorageV2", "sku": {"name": "Standard_LRS"}})
    for name in ("datasets", "logs"):
        arm.put(f"{ACCOUNT}/blobServices/default/containers/{name}", {})
    create(arm, SERVER_IDENTITY, {})
    create(arm, NODE_IDENTITY, {})
    arm.policies.denied = set(DENIALS)
    arm.policies.dns_zone = BLOB_ZONE
