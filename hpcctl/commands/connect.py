"""`ssh`, `tunnel` and `password`."""

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hpcctl.commands import session
from hpcctl.commands.cluster import server_of
from hpcctl.commands.completion import offering
from hpcctl.commands.options import choose, file_option, json_option, print_json, print_text
from hpcctl.console import say
from hpcctl.errors import HpcctlError

if TYPE_CHECKING:
    from hpcctl.site.layout import Layout


def _machines(layout: "Layout") -> dict[str, str]:
    names = {"cyclecloud": layout.server, "jumpbox": layout.jumpbox}
    return {target: name for target, name in names.items() if name}


def _machine(layout: "Layout", target: str | None) -> str:
    machines = _machines(layout)
    return choose("VM", target or next(iter(machines), None), machines)


def _is_windows(layout: "Layout", target: str) -> bool:
    jumpbox = layout.site.jumpbox
    return target == "jumpbox" and bool(jumpbox and jumpbox.os == "windows")


@click.command()
@click.argument(
    "target",
    required=False,
    shell_complete=offering(lambda layout: [*_machines(layout), *layout.site.clusters]),
)
@click.argument("command", nargs=-1)
@file_option
@click.option("-i", "--identity", type=click.Path(exists=True), help="Your private key.")
def ssh(target: str | None, command: tuple[str, ...], file: Path, identity: str | None) -> None:
    """Log in to a cluster, `cyclecloud` or `jumpbox`.

    A cluster is entered at its login node, or else its head node. TARGET defaults to the site's
    one cluster, then to the server.

    \b
    Example:
      hpcctl ssh main
      hpcctl ssh main -- sinfo
    """
    from hpcctl.azure.access import door, ssh_command

    layout = session.layout(file)
    clusters, machines, beyond = layout.site.clusters, _machines(layout), None
    default = next(iter(clusters if len(clusters) == 1 else machines), None)
    target = choose("target", target or default, [*machines, *clusters])
    if _is_windows(layout, target):
        raise HpcctlError("the jump box runs Windows", "use `hpcctl tunnel jumpbox` and RDP")
    if target not in machines:
        say(f"Asking CycleCloud for a node of {target}...")
        if not (beyond := server_of(layout).status(target)["login_address"]):
            raise HpcctlError(f"{target} is not running", f"run `hpcctl cluster start {target}`")
    vm = machines["cyclecloud" if beyond else target]
    with door(session.environment(layout), layout, vm, 22) as way_in:
        options = ["-i", identity] if identity else []
        alias, user = f"{vm}.{layout.owner}", layout.site.admin.username
        status = subprocess.call([*ssh_command(way_in, alias, user, beyond, options), *command])
    raise click.exceptions.Exit(status)


@click.command()
@click.argument("target", required=False, shell_complete=offering(_machines))
@file_option
@click.option("--port", type=click.IntRange(1, 65535), help="Default: 8443, 3390 or 2222.")
@click.option("--ssh", "to_ssh", is_flag=True, help="Lead to the server's SSH, not its web UI.")
def tunnel(target: str | None, file: Path, port: int | None, to_ssh: bool) -> None:
    """Reach CycleCloud's web UI, or the jump box, until Ctrl-C.

    \b
    Example:
      hpcctl tunnel
      hpcctl tunnel jumpbox
    """
    from hpcctl.azure.access import door

    layout = session.layout(file)
    target = _machine(layout, target)
    desktop = ("rdp", 3389, 3390) if _is_windows(layout, target) else ("ssh", 22, 2222)
    scheme, remote, local = (
        ("https", 443, 8443) if target == "cyclecloud" and not to_ssh else desktop
    )
    vm = _machines(layout)[target]
    with door(session.environment(layout), layout, vm, remote, port or local) as way_in:
        print_text(f"{scheme}://{way_in.host}:{way_in.port}")
        if not way_in.process:
            say("The site has no Bastion, so connect to this address directly.")
            return
        say("The tunnel is open until Ctrl-C.")
        try:
            way_in.process.wait()
        except KeyboardInterrupt:
            return
    raise HpcctlError("the tunnel closed", "run the command again")


@click.command()
@click.argument("target", required=False, shell_complete=offering(_machines))
@file_option
@json_option
def password(target: str | None, file: Path, as_json: bool) -> None:
    """Print the password of CycleCloud's web UI, or of a Windows jump box.

    \b
    Example:
      hpcctl password
      hpcctl password jumpbox
    """
    layout = session.layout(file)
    target = _machine(layout, target)
    if target == "cyclecloud":
        secret = server_of(layout).password()
    elif _is_windows(layout, target):
        found = session.current_state(file).instances.get("azurerm_windows_virtual_machine.jumpbox")
        secret = (found or {}).get("attributes", {}).get("admin_password") or ""
        if not secret.startswith("Aa1-"):
            raise HpcctlError(
                "the state has no password: the jump box is not deployed, or was imported",
                "set one with `az vm user update`",
            )
    else:
        raise HpcctlError("a Linux jump box has no password", "use `hpcctl ssh jumpbox`")
    if as_json:
        print_json({"username": layout.site.admin.username, "password": secret})
    else:
        say(f"For the user {layout.site.admin.username}:")
        print_text(secret)
