"""Who gets which role, and where."""

from typing import Literal, NamedTuple

from hpcctl.site.layout import Layout


class Grant(NamedTuple):
    holder: Literal["cyclecloud", "nodes", "lustre"]
    scope: Literal["group", "locker", "data"]
    role: str

    @property
    def key(self) -> str:
        """The assignment's name in Terraform addresses."""
        return f"{self.holder}_{self.scope}_{self.role.lower().replace(' ', '_')}"


def grants(layout: Layout) -> list[Grant]:
    found = []
    if layout.site.cyclecloud:
        found += [
            Grant("cyclecloud", "group", "Contributor"),
            Grant("cyclecloud", "locker", "Storage Blob Data Contributor"),
            Grant("nodes", "locker", "Storage Blob Data Reader"),
        ]
    if layout.has_blob_link:
        found += [
            Grant("lustre", "data", "Storage Account Contributor"),
            Grant("lustre", "data", "Storage Blob Data Contributor"),
        ]
    return found
