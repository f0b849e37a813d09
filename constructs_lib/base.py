"""What every construct shares: chosen Terraform addresses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from constructs_lib.bindings import Construct
from constructs_lib.text import quoted


class Tags(dict[str, str]):
    """A resource's tags, with the keys that Terraform is to leave as it finds them."""

    def __init__(self, tags: Mapping[str, str], ignored: Sequence[str] = ()) -> None:
        super().__init__(tags)
        self.ignored = ignored


class Part(Construct):
    """A construct whose resources are all at `<type>.<key>`.

    CDKTF's default address hashes the construct's path, so a refactor would replace resources.
    People type ours and states depend on them: never change one without a `moved` block.
    """

    def __init__(self, scope: Construct, key: str) -> None:
        super().__init__(scope, f"{type(self).__name__.lower()}-{key}")
        self._key = key

    def _declare(self, kind: Callable[..., Any], key: str = "", /, **arguments: Any) -> Any:
        key = key or self._key
        if isinstance(tags := arguments.get("tags"), Tags) and tags.ignored:
            lifecycle = arguments.get("lifecycle") or {}
            ignored = [*lifecycle.get("ignore_changes", ()), *map(_tag_path, tags.ignored)]
            arguments["lifecycle"] = {**lifecycle, "ignore_changes": ignored}
        element = kind(self, f"{kind.__name__}-{key}", **arguments)
        element.override_logical_id(key)
        return element


def _tag_path(key: str) -> str:
    return f"tags[{quoted(key)}]"


def replaced_with(address: str) -> dict[str, list[str]]:
    """Life-cycle settings that tie a resource to another, if Terraform manages that one."""
    return {"replace_triggered_by": [f"{address}.id"]} if address.startswith("azurerm_") else {}


# Plain Terraform then refuses to delete or replace the resource. hpcctl has its own guard.
KEEP = {"prevent_destroy": True}
