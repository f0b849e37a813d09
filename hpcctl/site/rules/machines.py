"""VM sizes and images."""

import re
from collections.abc import Iterator

from hpcctl.catalog.azure import CYCLECLOUD_IMAGE
from hpcctl.catalog.vm_sizes import VmSize, vm_sizes
from hpcctl.site.findings import nearest, shown
from hpcctl.site.layout import Layout
from hpcctl.site.rules.registry import Problem, rule

_SIZE = ("cyclecloud", "size")
_VERSION = ("cyclecloud", "image_version")
_USE_DEFAULT = "use Standard_D4as_v5"


def _server_size(layout: Layout) -> VmSize | None:
    block = layout.site.cyclecloud
    return vm_sizes().get(block.size.lower()) if block else None


@rule("warning")
def unknown_size(layout: Layout) -> Iterator[Problem]:
    """The size is not in hpcctl's catalog. It may be new, or misspelt."""
    block = layout.site.cyclecloud
    if block and not _server_size(layout):
        close = nearest(block.size, (size.name for size in vm_sizes().values()))
        hint = f"the nearest is {close}" if close else _USE_DEFAULT
        yield Problem(_SIZE, f"{shown(block.size)} is not a size that hpcctl knows", hint)


@rule()
def retired_size(layout: Layout) -> Iterator[Problem]:
    """Azure no longer creates VMs of a retired size."""
    if (size := _server_size(layout)) and size.retired:
        yield Problem(_SIZE, f"{size.name} was retired on {size.retirement_date}", _USE_DEFAULT)


@rule("warning")
def retiring_size(layout: Layout) -> Iterator[Problem]:
    """Microsoft has announced the end of this size."""
    if (size := _server_size(layout)) and size.retirement_date and not size.retired:
        yield Problem(_SIZE, f"{size.name} retires on {size.retirement_date}", _USE_DEFAULT)


@rule()
def server_size(layout: Layout) -> Iterator[Problem]:
    """CycleCloud needs 4 cores and 8 GiB, and its image is built for x86-64."""
    size = _server_size(layout)
    if size and (size.vcpus < 4 or size.memory_gib < 8):
        message = f"{size.name} has {size.vcpus} cores and {size.memory_gib:g} GiB"
        yield Problem(_SIZE, f"{message}; CycleCloud needs 4 and 8", _USE_DEFAULT)
    elif size and size.architecture != "x86_64":
        yield Problem(_SIZE, f"{size.name} cannot run CycleCloud's x86-64 image", _USE_DEFAULT)


@rule()
def image_version(layout: Layout) -> Iterator[Problem]:
    """An image version is three numbers. `latest` could bring a release with another set-up."""
    version = layout.server_image.version
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        message = f"{shown(version)} is not a fixed image version"
        yield Problem(_VERSION, message, f"use {CYCLECLOUD_IMAGE.version}")
