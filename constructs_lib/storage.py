"""Storage accounts behind private endpoints."""

import re
from collections.abc import Sequence

from constructs_lib.base import KEEP, Part
from constructs_lib.bindings import Construct, ITerraformDependable, azurerm
from constructs_lib.group import Group
from constructs_lib.snet import Snet
from constructs_lib.vnet import Vnet

_MOST_DNS_TAGS = 15


class BlobDns(Part):
    """The private DNS zone of blob endpoints and its link, at `azurerm_private_dns_zone.<key>`."""

    def __init__(
        self, scope: Construct, key: str, *, vnet: Vnet, storage_suffix: str = "core.windows.net"
    ) -> None:
        super().__init__(scope, key)
        # Private DNS takes fewer tags than other resources, and only plain keys.
        plain = [tag for tag in vnet.group.tags.items() if re.fullmatch(r"[^\W\d][\w.:-]*", tag[0])]
        placement = {"resource_group_name": vnet.group.name, "tags": dict(plain[:_MOST_DNS_TAGS])}
        self.resource = self._declare(
            azurerm.private_dns_zone.PrivateDnsZone,
            name=f"privatelink.blob.{storage_suffix}",
            # The zone has no region, and would keep a group that changes region from going.
            lifecycle={"replace_triggered_by": [f"{vnet.group.address}.id"]},
            **placement,
        )
        self.id: str = self.resource.id
        self.ready = self._declare(
            azurerm.private_dns_zone_virtual_network_link.PrivateDnsZoneVirtualNetworkLink,
            name="site",
            private_dns_zone_name=self.resource.name,
            virtual_network_id=vnet.id,
            registration_enabled=False,
            **placement,
        )


class Storage(Part):
    """An account that only the network and `ip_rules` reach, at `azurerm_storage_account.<key>`.

    Its containers are at `azurerm_storage_container.<key>_<name>`. They are made through ARM, so
    Terraform needs no access to the account's data plane.
    """

    def __init__(
        self,
        scope: Construct,
        key: str,
        *,
        group: Group,
        subnet: Snet,
        dns: BlobDns,
        name: str,
        containers: Sequence[str] = (),
        shared_keys: bool = False,
        ip_rules: Sequence[str] = (),
        replication: str = "LRS",
        soft_delete_days: int = 14,
    ) -> None:
        super().__init__(scope, key)
        self.resource = self._declare(
            azurerm.storage_account.StorageAccount,
            name=name,
            account_kind="StorageV2",
            account_tier="Standard",
            account_replication_type=replication,
            min_tls_version="TLS1_2",
            https_traffic_only_enabled=True,
            allow_nested_items_to_be_public=False,
            shared_access_key_enabled=shared_keys,
            public_network_access_enabled=bool(ip_rules),
            network_rules={"default_action": "Deny", "bypass": ["None"], "ip_rules": [*ip_rules]},
            blob_properties={
                "delete_retention_policy": {"days": soft_delete_days},
                "container_delete_retention_policy": {"days": soft_delete_days},
            },
            lifecycle=KEEP,
            **group.placement,
        )
        self.address = f"azurerm_storage_account.{key}"
        self.id: str = self.resource.id
        self.name: str = self.resource.name
        self.blob_endpoint: str = self.resource.primary_blob_endpoint
        self.container_ids: dict[str, str] = {
            container: self._declare(
                azurerm.storage_container.StorageContainer,
                f"{key}_{container}",
                name=container,
                storage_account_id=self.id,
                container_access_type="private",
                lifecycle=KEEP,
            ).id
            for container in containers
        }
        endpoint = self._declare(
            azurerm.private_endpoint.PrivateEndpoint,
            name=f"{name}-blob",
            subnet_id=subnet.id,
            private_service_connection={
                "name": "blob",
                "private_connection_resource_id": self.id,
                "subresource_names": ["blob"],
                "is_manual_connection": False,
            },
            private_dns_zone_group={"name": "blob", "private_dns_zone_ids": [dns.id]},
            depends_on=subnet.ready,
            **group.placement,
        )
        self.ready: list[ITerraformDependable] = [endpoint, dns.ready]
