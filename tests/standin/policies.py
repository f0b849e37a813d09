"""Azure Policy's deny, modify and deployIfNotExists effects. None is assigned by default."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .model import ApiError, Json
from .store import Store, type_of

# Each is given the lower-case type and the properties of a request.
DENIALS: dict[str, Callable[[str, Json], bool]] = {
    "public-addresses": lambda kind, its: kind == "microsoft.network/publicipaddresses",
    "role-assignments": lambda kind, its: kind == "microsoft.authorization/roleassignments",
    "shared-keys": lambda kind, its: (
        kind == "microsoft.storage/storageaccounts" and its.get("allowSharedKeyAccess") is True
    ),
}


@dataclass
class Policies:
    store: Store
    denied: set[str] = field(default_factory=set)
    """Keys of `DENIALS`."""
    tags: dict[str, str] = field(default_factory=dict)
    """Added to every resource that is written."""
    dns_zone: str | None = None
    """Each private endpoint gets a zone group for it."""

    def admit(self, path: str, body: Json) -> None:
        for name in sorted(self.denied):
            if DENIALS[name](type_of(path).lower(), body.get("properties") or {}):
                message = f"Resource '{path}' was disallowed by policy: deny {name}."
                raise ApiError(403, "RequestDisallowedByPolicy", message)

    def modify(self, body: Json) -> None:
        if self.tags and body.get("location"):
            body["tags"] = {**(body.get("tags") or {}), **self.tags}

    def deploy(self, resource: Json) -> None:
        if self.dns_zone and resource["type"].lower() == "microsoft.network/privateendpoints":
            config = {"name": "zone", "properties": {"privateDnsZoneId": self.dns_zone}}
            properties = {"privateDnsZoneConfigs": [config], "provisioningState": "Succeeded"}
            group = f"{resource['id']}/privateDnsZoneGroups/deployedByPolicy"
            self.store.put(group, {"properties": properties})
