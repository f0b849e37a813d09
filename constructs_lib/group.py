"""The resource group, which also carries the region and the tags to everything in it."""

from collections.abc import Mapping
from typing import Any

from constructs_lib.base import Part
from constructs_lib.bindings import Construct, azurerm


class Group(Part):
    """A resource group, at `azurerm_resource_group.<key>`."""

    def __init__(
        self, scope: Construct, key: str, *, name: str, location: str, tags: Mapping[str, str]
    ) -> None:
        super().__init__(scope, key)
        self.resource = self._declare(
            azurerm.resource_group.ResourceGroup, name=name, location=location, tags=dict(tags)
        )
        self.address = f"azurerm_resource_group.{key}"
        self.id: str = self.resource.id
        self.name: str = self.resource.name
        self.location = location
        self.tags = dict(tags)

    @property
    def placement(self) -> dict[str, Any]:
        """The arguments that put a resource in this group."""
        return {"resource_group_name": self.name, "location": self.location, "tags": self.tags}
