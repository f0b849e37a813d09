"""How each edit of a cluster is judged."""

from pathlib import Path

import pytest

from hpcctl.cyclecloud.fingerprints import fingerprints
from hpcctl.site.layout import Layout
from hpcctl.terraform.plan import Plan
from hpcctl.terraform.risk import judge
from tests.support.sites import DROP, FILE_SYSTEM, KEY, site_with

HOME = {"address": "nas", "export": "/home"}
QUEUE = {"size": "Standard_D8as_v5", "max_nodes": 1}


def values(changes):
    keys = {k if k == "lustre" else f"clusters.main.{k}": v for k, v in changes.items()}
    found = fingerprints(Layout(site_with(keys, "slurm")), "main")
    return {"parameter": [{"name": name, "value": value} for name, value in found.items()]}


@pytest.mark.parametrize(
    ("before", "edit", "risk", "keys"),
    [
        ({}, {"queues.hpc.max_nodes": 32}, "safe", ".queues.hpc.max_nodes"),
        ({}, {"queues.new": QUEUE}, "safe", ""),
        ({}, {"users.ada.ssh_public_key": KEY}, "safe", ".users"),
        ({"scheduler": "openpbs"}, {"idle_minutes": 9}, "safe", ".idle_minutes"),
        ({}, {"idle_minutes": 9}, "disruptive", ".idle_minutes"),
        ({}, {"queues.htc": DROP}, "disruptive", ".queues.htc"),
        ({}, {"queues.htc.spot": False}, "disruptive", ".queues.htc"),
        ({}, {"mounts.a": {**HOME, "mount": "/a"}}, "disruptive", ".mounts"),
        ({"home": HOME}, {"home": DROP}, "disruptive", ".home"),
        ({}, {"home": HOME}, "data-loss", ".home"),
        ({}, {"home_gib": 200}, "data-loss", ".home_gib"),
        ({}, {"scheduler": "openpbs"}, "data-loss", ".scheduler"),
        ({"lustre": DROP}, {"lustre": {"a": FILE_SYSTEM}}, "data-loss", ".head_zone"),
        ({"lustre": DROP}, {"lustre": {"a": FILE_SYSTEM}, "head_zone": "none"}, "disruptive", None),
    ],
)
def test_an_edit_gets_its_risk_and_its_key(before, edit, risk, keys):
    change = {
        "actions": ["delete", "create"],
        "before": values(before),
        "after": values(before | edit),
    }
    address = "azurerm_virtual_machine_run_command.cluster_main"
    (verdict,) = judge(
        Plan(Path(), {"resource_changes": [{"address": address, "change": change}]}), ()
    )
    assert verdict.risk == risk
    assert verdict.keys == ["lustre" if keys is None else f"clusters.main{keys}"]
    assert verdict.loses == (["clusters.main"] if risk == "data-loss" else [])
