"""Ways in to a site's VMs: through a Bastion tunnel, or directly where there is no Bastion."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hpcctl.azure.client import Azure
from hpcctl.azure.environment import Environment
from hpcctl.catalog.api import NETWORK_API
from hpcctl.errors import HpcctlError
from hpcctl.site.layout import Layout

_OPEN_SECONDS = 90


class Door(NamedTuple):
    host: str
    port: int
    process: "subprocess.Popen[bytes] | None" = None


def program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise HpcctlError(f"`{name}` is not installed", "install it, and put it on PATH")
    return found


def _free_port(wanted: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            raise HpcctlError(f"local port {wanted} is in use", "choose one with --port") from None
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def door(
    environment: Environment, layout: Layout, vm: str, port: int, local_port: int = 0
) -> Iterator[Door]:
    """Where a VM's port can be reached from this machine, while the context lasts."""
    azure = Azure(environment)
    providers = f"{azure.group(layout.resource_group)}/providers"
    card = azure.get(f"{providers}/Microsoft.Network/networkInterfaces/{vm}-nic", NETWORK_API)
    if not card:
        raise HpcctlError(f"{vm} is not in {layout.resource_group}", "run `hpcctl apply`")
    if not (layout.site.bastion and layout.bastion):
        yield Door(
            card["properties"]["ipConfigurations"][0]["properties"]["privateIPAddress"], port
        )
        return
    if layout.site.bastion.sku == "Basic":
        raise HpcctlError("Basic Bastion has no tunnel", "set `bastion: {sku: Standard}` and apply")
    local_port = _free_port(local_port)
    command = [
        *(program("az"), "network", "bastion", "tunnel", "--name", layout.bastion),
        *("--subscription", environment.subscription, "--resource-group", layout.resource_group),
        *("--target-resource-id", f"{providers}/Microsoft.Compute/virtualMachines/{vm}"),
        *("--resource-port", str(port), "--port", str(local_port)),
    ]
    with (
        tempfile.TemporaryFile() as said,
        # In its own session, so that a Ctrl-C meant for the remote shell leaves it open.
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=said, stderr=said, start_new_session=True
        ) as tunnel,
    ):
        try:
            deadline = time.monotonic() + _OPEN_SECONDS
            while not _is_listening(local_port):
                if tunnel.poll() is not None or time.monotonic() > deadline:
                    said.seek(0)
                    raise HpcctlError(
                        f"the tunnel did not open: {said.read().decode(errors='replace').strip()}",
                        "it needs `az login`, `az extension add --name bastion`, and your address "
                        "in network.allowed_ips",
                    )
                time.sleep(0.2)
            yield Door("127.0.0.1", local_port, tunnel)
        finally:
            _end(tunnel)


def _end(tunnel: "subprocess.Popen[bytes]") -> None:
    """`az` is a shell script, and its child holds the port."""
    if os.name == "posix" and tunnel.poll() is None:
        os.killpg(tunnel.pid, signal.SIGTERM)
    else:
        tunnel.terminate()


def _through(way_in: Door, alias: str) -> list[str]:
    # Every tunnel is 127.0.0.1, so a host key is filed under a name of its own.
    return ["-p", str(way_in.port), "-o", f"HostKeyAlias={alias}", way_in.host]


def hop_option(ssh: Sequence[str], way_in: Door, alias: str) -> list[str]:
    """Has ssh connect by way of the VM behind the door."""
    hop = shlex.join([*ssh, *_through(way_in, alias)]).replace("%", "%%")
    return ["-o", f"ProxyCommand={hop} -W %h:%p"]


def ssh_command(
    way_in: Door, alias: str, user: str, beyond: str | None, options: Sequence[str]
) -> list[str]:
    """To the VM behind the door or, by way of it, to the address `beyond`."""
    ssh = [program("ssh"), "-l", user, *options]
    if not beyond:
        return [*ssh, *_through(way_in, alias)]
    return [*ssh, *(hop_option(ssh, way_in, alias) if way_in.process else []), beyond]
