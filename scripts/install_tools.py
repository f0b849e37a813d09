"""Install the Terraform, OpenTofu and providers that the tests run, from conda-forge."""

import asyncio
import sys
from pathlib import Path

import rattler

PACKAGES = [
    "terraform ==1.15.5",
    "opentofu ==1.11.5",
    "terraform-provider-azurerm ==4.74.0",
    "terraform-provider-azuread ==3.8.0",
    "terraform-provider-time ==0.14.0",
]


async def install(prefix: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
    # OpenTofu looks for the same providers under its own name.
    alias = prefix / "plugins" / "registry.opentofu.org"
    if not alias.exists():
        alias.symlink_to("registry.terraform.io")


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve()))
