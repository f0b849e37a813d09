"""Stand-ins for constructs whose resources others own. They declare nothing that could be deleted.

Each skips its parent's constructor, which would create the resource, and has no address.
"""

from collections.abc import Sequence
from functools import cached_property
from ipaddress import IPv4Network

from constructs_lib.base import Part
from constructs_lib.bindings import Construct, azurerm
from constructs_lib.endpoint import Zone
from constructs_lib.group import Group
from constructs_lib.rbac import Identity
from constructs_lib.snet import Snet
from constructs_lib.storage import Storage
from constructs_lib.vnet import Vnet
from hpcctl.site import ids


class ExistingVnet(Vnet):
    def __init__(self, scope: Construct, key: str, *, resource_id: str, group: Group) -> None:
        """`group` is the site's, for what is attached to the network."""
        Part.__init__(self, scope, key)
        self.id, self.name, self.address = resource_id, ids.parts(resource_id).name, ""
        self.group = group


class ExistingSnet(Snet):
    def __init__(
        self, scope: Construct, key: str, *, vnet: Vnet, name: str, cidr: IPv4Network
    ) -> None:
        Part.__init__(self, scope, key)
        self.id, self.cidr, self.address, self.ready = f"{vnet.id}/subnets/{name}", cidr, "", []


class ExistingZone(Zone):
    def __init__(self, scope: Construct, key: str, *, resource_id: str) -> None:
        Part.__init__(self, scope, key)
        self.id, self.ready = resource_id, None


class ExistingStorage(Storage):
    def __init__(
        self,
        scope: Construct,
        key: str,
        *,
        resource_id: str,
        containers: Sequence[str],
        storage_suffix: str,
    ) -> None:
        Part.__init__(self, scope, key)
        self.id, self.name, self.address = resource_id, ids.parts(resource_id).name, ""
        self.blob_endpoint = f"https://{self.name}.blob.{storage_suffix}/"
        self.container_ids = {
            name: f"{resource_id}/blobServices/default/containers/{name}" for name in containers
        }
        self.ready, self._containers = [], {}


class ExistingIdentity(Identity):
    def __init__(self, scope: Construct, key: str, *, resource_id: str) -> None:
        Part.__init__(self, scope, key)
        self.id, self.address = resource_id, ""

    @cached_property
    def principal_id(self) -> str:  # type: ignore[override]
        """Looked up only if a role is assigned to it."""
        _, group, name = ids.parts(self.id)
        found = azurerm.data_azurerm_user_assigned_identity.DataAzurermUserAssignedIdentity
        return str(self._declare(found, name=name, resource_group_name=group).principal_id)
