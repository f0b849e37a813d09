"""The generated Terraform JSON, as data."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# The generated code refers to resources only by `<type>.<key>`.
ADDRESS = re.compile(r"(?<![\w.-])((?:data\.)?(?:azurerm|azuread|time)_\w+\.[\w-]+)")


def resources(config: Json) -> dict[str, Json]:
    """Each managed resource's arguments, by address."""
    return {
        f"{kind}.{key}": arguments
        for kind, by_key in config.get("resource", {}).items()
        for key, arguments in by_key.items()
    }


def references(value: Any) -> set[str]:
    """The addresses that a part of the configuration mentions, outside users' tags."""
    return {address for text in _strings(value) for address in ADDRESS.findall(text)}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from () if name in ("//", "tags") else _strings(item)


def lifted(config: Json, *, terms: bool) -> Json:
    """A copy that Terraform will plan whatever it deletes, so that hpcctl can judge the plan.

    With `terms`, unaccepted marketplace terms do not stop the plan either.
    """
    result = copy.deepcopy(config)
    for arguments in resources(result).values():
        lifecycle = arguments.get("lifecycle", {})
        lifecycle.pop("prevent_destroy", None)
        if terms and "marketplace_agreement" in json.dumps(lifecycle.get("precondition")):
            del lifecycle["precondition"]
    return result


def read_only(config: Json) -> Json:
    """A copy whose plan cannot fail on a condition, nor register a resource provider."""
    result = lifted(config, terms=True)
    for provider in result["provider"]["azurerm"]:
        provider.pop("resource_providers_to_register", None)
    for arguments in resources(result).values():
        arguments.get("lifecycle", {}).pop("postcondition", None)
    return result
