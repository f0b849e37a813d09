"""The stack of one site."""

import json

from constructs_lib import (
    Assignment,
    Bastion,
    BlobDns,
    BlobLink,
    Group,
    HpcCachePrincipal,
    Identity,
    Lustre,
    Nat,
    Nsg,
    RolePropagation,
    Snet,
    Storage,
    Vm,
    Vnet,
    literal,
)
from constructs_lib.bindings import Construct, TerraformStack
from constructs_lib.jumpbox import Jumpbox
from hpcctl.catalog.azure import storage_suffix
from hpcctl.site.flows import flows
from hpcctl.site.grants import grants
from hpcctl.site.layout import Layout
from hpcctl.site.model import Site
from hpcctl.terraform.paths import local_state_from_stack
from stacks.clusters import add_run_commands
from stacks.escaping import escaped
from stacks.outputs import add_outputs
from stacks.settings import configure


class SiteStack(TerraformStack):
    """Everything that a site file asks for. The attributes are there to build on.

    `local_state` is the state's path from the stack's folder. By default that leads to `.hpcctl`
    beside `cdktf.out`.
    """

    def __init__(self, scope: Construct, site: Site, *, local_state: str | None = None) -> None:
        super().__init__(scope, site.name)
        layout = self._layout = Layout(escaped(site))
        local_state = local_state or local_state_from_stack(site.name)
        configure(self, layout, local_state)
        self.group = Group(
            self,
            "main",
            name=layout.resource_group,
            location=layout.site.location,
            tags=layout.tags,
        )
        if site.state:
            self._refuse_unmigrated_state(local_state)
        self.vnet = Vnet(
            self,
            "main",
            group=self.group,
            name=layout.vnet,
            address_space=site.network.address_space,
        )
        self.nat = Nat(self, "nat", group=self.group, name=layout.default_name("nat"))
        self.subnets = self._subnets()
        self.bastion = self._bastion()
        self.storage = self._storage()
        self.cyclecloud = self._server()
        self.node_identity = self._node_identity()
        self.jumpbox = self._jumpbox()
        roles = self._assign_roles()
        self.lustre = self._lustre(roles.pop("lustre", []))
        add_run_commands(self, Layout(site), [role for held in roles.values() for role in held])
        add_outputs(self, layout)

    def _refuse_unmigrated_state(self, local_state: str) -> None:
        """Plain Terraform would otherwise start again from the empty remote state."""
        # Terraform refuses a condition that refers to nothing, hence path.module.
        file = '"${path.module}/' + literal(json.dumps(local_state, ensure_ascii=False))[1:]
        check = {
            "condition": f"${{try(length(jsondecode(file({file})).resources), 0) == 0}}",
            "error_message": "The site's state is still local. Run: hpcctl state migrate",
        }
        self.group.resource.add_override("lifecycle.precondition", [check])

    def _subnets(self) -> dict[str, Snet]:
        layout, subnets = self._layout, {}
        for role, admitted in flows(layout).items():
            name = layout.default_name(f"{role}-nsg")
            subnets[role] = Snet(
                self,
                role,
                vnet=self.vnet,
                name=layout.subnet_names[role],
                cidr=layout.ranges[role],
                nsg=Nsg(self, role, group=self.group, name=name, flows=admitted),
                nat=self.nat if role in ("cyclecloud", "hpc", "jumpbox") else None,
            )
        return subnets

    def _bastion(self) -> Bastion | None:
        block, name = self._layout.site.bastion, self._layout.bastion
        if not (block and name):
            return None
        subnet = self.subnets["bastion"]
        return Bastion(self, "bastion", group=self.group, subnet=subnet, name=name, sku=block.sku)

    def _storage(self) -> dict[str, Storage]:
        layout = self._layout
        if not layout.accounts:
            return {}
        suffix = storage_suffix(layout.site.location)
        dns = BlobDns(self, "blob", vnet=self.vnet, storage_suffix=suffix)
        return {
            key: Storage(
                self,
                key,
                group=self.group,
                subnet=self.subnets["cyclecloud"],
                dns=dns,
                name=account.name,
                containers=account.containers,
                # Managed Lustre signs its blob requests with the account's key.
                shared_keys=key == "data",
                ip_rules=layout.storage_ip_rules if key == "data" else (),
                replication=account.settings.replication,
                soft_delete_days=account.settings.soft_delete_days,
            )
            for key, account in layout.accounts.items()
        }

    def _server(self) -> Vm | None:
        site, name = self._layout.site, self._layout.server
        if not (site.cyclecloud and name and site.admin.ssh_public_key):
            return None
        return Vm(
            self,
            "cyclecloud",
            group=self.group,
            subnet=self.subnets["cyclecloud"],
            name=name,
            size=site.cyclecloud.size,
            admin_username=site.admin.username,
            ssh_public_key=site.admin.ssh_public_key,
            image=self._layout.server_image,
        )

    def _jumpbox(self) -> Jumpbox | None:
        site, name = self._layout.site, self._layout.jumpbox
        if not (site.jumpbox and name):
            return None
        return Jumpbox(
            self,
            "jumpbox",
            group=self.group,
            subnet=self.subnets["jumpbox"],
            name=name,
            size=site.jumpbox.size,
            admin_username=site.admin.username,
            ssh_public_key=site.admin.ssh_public_key if site.jumpbox.os == "linux" else None,
        )

    def _node_identity(self) -> Identity | None:
        if not self.cyclecloud:
            return None
        return Identity(self, "nodes", group=self.group, name=self._layout.default_name("nodes"))

    def _assign_roles(self) -> dict[str, list[Assignment]]:
        """By holder."""
        rbac = self._layout.site.rbac
        principals = {}
        if self.cyclecloud and self.node_identity:
            principals["cyclecloud"] = self.cyclecloud.principal_id
            principals["nodes"] = self.node_identity.principal_id
        if self._layout.has_blob_link:
            principals["lustre"] = (
                rbac.hpc_cache_object_id or HpcCachePrincipal(self, "hpc_cache").principal_id
            )
        scopes: dict[str, Group | Storage] = {"group": self.group, **self.storage}
        by_holder: dict[str, list[Assignment]] = {}
        for grant in grants(self._layout):
            on, principal = scopes[grant.scope], principals[grant.holder]
            assignment = Assignment(self, grant.key, on=on, principal_id=principal, role=grant.role)
            by_holder.setdefault(grant.holder, []).append(assignment)
        return by_holder

    def _lustre(self, assignments: list[Assignment]) -> dict[str, Lustre]:
        file_systems, roles = {}, None
        if assignments:
            seconds = self._layout.site.rbac.propagation_seconds
            roles = RolePropagation(self, "lustre_roles", assignments=assignments, seconds=seconds)
        for key, block in sorted(self._layout.site.lustre.items()):
            link = None
            if blob := block.blob:
                data = self.storage["data"]
                link = BlobLink(data, blob.container, blob.log_container, blob.import_prefix, roles)
            file_systems[key] = Lustre(
                self,
                key,
                group=self.group,
                subnet=self.subnets["lustre"],
                name=self._layout.file_system(key),
                sku=block.sku,
                capacity_tib=block.capacity_tib,
                zone=block.zone,
                maintenance_day=block.maintenance.day,
                maintenance_time_utc=block.maintenance.time,
                blob=link,
            )
        return file_systems
