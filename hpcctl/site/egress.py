"""What a firewall must let out. Lustre's list and CycleCloud's are Microsoft's."""

from typing import NamedTuple
from urllib.parse import urlsplit

from hpcctl.site.layout import Layout

_HTTPS, _WEB = ("443",), ("80", "443")
_LUSTRE_TAGS = (
    "ActionGroup ApiManagement AzureActiveDirectory AzureDataLake AzureKeyVault AzureMonitor "
    "AzureResourceManager EventHub GuestAndHybridManagement Storage"
)
_LUSTRE_HOSTS = (
    "*.azure.com *.azure.net *.microsoft.com *.windows.com *.windows.net *.ubuntu.com "
    "*.cvd.clamav.net *.trafficmanager.net"
)


class Egress(NamedTuple):
    """A destination is a host name, a service tag or an address."""

    subnet: str
    destinations: tuple[str, ...]
    ports: tuple[str, ...]
    reason: str
    protocol: str = "Tcp"


def _registry(image: str) -> str:
    host, slash, _ = image.partition("/")
    return host if slash and "." in host else "Docker Hub"


def egress(layout: Layout) -> list[Egress]:
    site, cloud, found = layout.site, layout.cloud, []
    if site.cyclecloud:
        azure = (urlsplit(cloud.arm).netloc, urlsplit(cloud.login).netloc)
        storage = (f"*.blob.{cloud.storage_suffix}",)
        found += [
            Egress("cyclecloud", azure, _HTTPS, "The server starts and stops nodes"),
            Egress("cyclecloud", storage, _HTTPS, "The VM agent reports on run commands"),
            Egress("cyclecloud", ("AzureMonitor",), _HTTPS, "CycleCloud's telemetry"),
        ]
    if site.clusters:
        github = ("github.com", "*.githubusercontent.com")
        found += [
            Egress("cyclecloud", github, _HTTPS, "Scheduler projects, at a cluster's first start"),
            Egress("hpc", storage, _HTTPS, "The VM agent fetches CycleCloud's node software"),
            Egress(
                "hpc",
                ("*.microsoft.com",),
                _WEB,
                "The scheduler is installed at boot; add the package mirrors of the node image",
            ),
        ]
    images = [image for pool in layout.batch_pools.values() for image in pool.container_images]
    images += [pool.dcgm_image for pool in site.gpu_pools.values() if pool.dcgm_exporter]
    if images:
        hosts = tuple(sorted(set(map(_registry, images))))
        found.append(Egress("hpc", hosts, _HTTPS, "Nodes pull container images"))
    if sources := {p.package_repository for p in site.gpu_pools.values() if p.package_repository}:
        hosts = tuple(sorted({urlsplit(source).netloc for source in sources}))
        found.append(Egress("hpc", hosts, _HTTPS, "GPU nodes install NVIDIA's software"))
    if site.lustre:
        found += [
            Egress("lustre", tuple(_LUSTRE_TAGS.split()), _HTTPS, "Managed Lustre's own services"),
            Egress(
                "lustre", tuple(_LUSTRE_HOSTS.split()), _WEB, "Its updates, in the public cloud"
            ),
            Egress("lustre", ("168.61.215.74",), ("123",), "Its time server", "Udp"),
        ]
    return found
