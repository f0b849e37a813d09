"""VM sizes, quota, the CycleCloud image and its terms."""

from collections.abc import Iterator, Sequence

from hpcctl.azure import terms
from hpcctl.azure.client import Json
from hpcctl.azure.preflight.offers import in_region, is_withheld, open_zones
from hpcctl.azure.preflight.quota import Machines, shortfalls
from hpcctl.azure.preflight.registry import Subject, check
from hpcctl.site.findings import Finding, nearest

_API = "2024-03-01"
_SIZE = ("cyclecloud", "size")


def _deployed_server(subject: Subject) -> Json | None:
    found = subject.deployed(f"Microsoft.Compute/virtualMachines/{subject.layout.server}", _API)
    return found["properties"] if found else None


@check("VM sizes and quota", *_SIZE)
def sizes_and_quota(subject: Subject) -> Iterator[Finding]:
    if not (block := subject.layout.site.cyclecloud):
        return
    wanted = [Machines(_SIZE, block.size)]
    server = _deployed_server(subject)
    running = [Machines(_SIZE, server["hardwareProfile"]["vmSize"])] if server else []
    region = subject.region
    listed = subject.azure.items(
        subject.route("Microsoft.Compute/skus"), "2021-07-01", f"location eq '{region}'"
    )
    skus = in_region(listed, "virtualMachines", region)
    if not skus:
        raise ValueError(f"no size at all is listed for {region}")
    yield from unavailable([group for group in wanted if group not in running], skus, region)
    usages = subject.azure.items(
        subject.route(f"Microsoft.Compute/locations/{region}/usages"), _API
    )
    yield from shortfalls(wanted, running, skus, usages, region)


def unavailable(
    groups: Sequence[Machines], skus: dict[str, Json], region: str
) -> Iterator[Finding]:
    usable = [sku["name"] for sku in skus.values() if not is_withheld(sku, region)]
    for group in groups:
        sku, close = skus.get(group.size.lower()), nearest(group.size, usable)
        hint = f"use {close}, which is" if close else f"see `az vm list-skus -l {region}`"
        if not sku or is_withheld(sku, region):
            whom = " to this subscription" if sku else ""
            message = f"{group.size} is not offered{whom} in {region}"
            yield Finding("error", "size-unavailable", group.path, message, hint)
        elif group.zone and group.zone not in (zones := open_zones(sku, region)):
            message = f"{group.size} is not offered in zone {group.zone} of {region}"
            hint = f"use zone {' or '.join(zones)}" if zones else "use another size or region"
            yield Finding("error", "size-unavailable", group.path, message, hint)


@check("the CycleCloud image version", "cyclecloud", "image_version")
def image_version(subject: Subject) -> Iterator[Finding]:
    if not subject.layout.site.cyclecloud:
        return
    image, server = subject.layout.server_image, _deployed_server(subject)
    # A server that runs already does not mind its image being withdrawn.
    if server and server["storageProfile"]["imageReference"].get("version") == image.version:
        return
    versions = subject.route(
        f"Microsoft.Compute/locations/{subject.region}/publishers/{image.publisher}"
        f"/artifacttypes/vmimage/offers/{image.offer}/skus/{image.sku}/versions"
    )
    if subject.azure.get(f"{versions}/{image.version}", _API) is None:
        yield Finding(
            "error",
            "image-unavailable",
            ("cyclecloud", "image_version"),
            f"version {image.version} of the image is not offered in {subject.region}",
            f"choose from `az vm image list --all -l {subject.region} -p {image.publisher} "
            f"-s {image.sku}`",
        )


@check("the marketplace terms", "cyclecloud", "accept_terms")
def marketplace_terms(subject: Subject) -> Iterator[Finding]:
    block, image = subject.layout.site.cyclecloud, subject.layout.server_image
    if block and not terms.accepted(subject.azure, image) and not block.accept_terms:
        yield Finding(
            "error",
            "marketplace-terms",
            ("cyclecloud", "accept_terms"),
            "the image's marketplace terms are not accepted in this subscription",
            f"set `accept_terms: true`, or run: {image.accept_command}",
        )
