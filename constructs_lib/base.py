"""What every construct shares: chosen Terraform addresses."""

from collections.abc import Callable
from typing import Any

from constructs_lib.bindings import Construct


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
        element = kind(self, f"{kind.__name__}-{key}", **arguments)
        element.override_logical_id(key)
        return element


# Plain Terraform then refuses to delete or replace the resource. hpcctl has its own guard.
KEEP = {"prevent_destroy": True}
