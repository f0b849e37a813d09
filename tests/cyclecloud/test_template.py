"""Templates, read by an independent parser and held against the names that Microsoft uses."""

import json
import re
from pathlib import Path

import pytest
from configobj import ConfigObj

from hpcctl.cyclecloud.template import definition
from hpcctl.site.layout import Layout
from hpcctl.site.loader import inspect
from tests.support.sites import FILE_SYSTEM, site_text, site_with

KNOWN = json.loads(Path(__file__).with_name("cyclecloud-parameters.json").read_text())
SCRIPT = "#!/bin/bash\necho \"${HOME}\" '''$X''' # 한\n"
EVERYTHING = {
    "trusted_launch": True,
    "encryption_at_host": True,
    "health_checks": True,
    "cloud_init": SCRIPT,
    "home": {"address": "10.0.200.4", "export": "/my home", "options": "vers=3,hard"},
    "mounts": {
        "apps": {"address": "nas", "export": "/a$b", "mount": "/apps", "options": "ro,soft"}
    },
    "queues": {
        "mpi": {"size": "Standard_HB176rs_v4", "max_nodes": 8, "mpi": True, "default": True},
        "htc": {"size": "Standard_D8as_v5", "max_nodes": 9, "spot": True, "on_idle": "deallocate"},
        "big": {
            "size": "Standard_E8s_v5",
            "max_nodes": 1,
            "boot_disk_gib": 256,
            "image": "a:b:c:1",
        },
    },
}


def parsed(changes=None, example="lab", name="main"):
    found = definition(Layout(site_with(changes, example)), name)
    tree = ConfigObj(found.template.splitlines(), list_values=False, interpolation=False)
    return tree[f"cluster {name}"], found


def allowed(kind, scheduler):
    own = KNOWN["schedulers"][scheduler].get(kind, [])
    extras = [name for source in KNOWN["documented_extras"] for name in source.get(kind, [])]
    return {name.lower() for name in own + extras}


def unknown_names(cluster, scheduler):
    kinds = {"volume": "volume_attributes", "network-interface": "network_interface_attributes"}
    kinds |= {"cluster-init": "cluster_init_attributes"}
    names = [("cluster_attributes", key) for key in cluster.scalars]
    for node in map(cluster.get, cluster.sections):
        names += [("node_attributes", key) for key in node.scalars]
        for title in node.sections:
            word, _, rest = title.partition(" ")
            if rest.startswith("cyclecloud/"):
                names.append(("cluster_init_specs", rest))
            for key in node[title].scalars:
                if re.match(r"cyclecloud\.mounts\.(nfs|extra|lustre)_", rest):
                    names.append(("mount_keys", key))
                else:
                    prefix = f"{rest}." if word == "configuration" and rest else ""
                    names.append((kinds.get(word, "configuration_keys"), prefix + key))
    assert len(names) > 50
    return [name for kind, name in names if name.lower() not in allowed(kind, scheduler)]


@pytest.mark.parametrize("scheduler", KNOWN["schedulers"])
@pytest.mark.parametrize("keys", [EVERYTHING, {"queues": EVERYTHING["queues"]}], ids=["all", "few"])
def test_every_name_is_known_and_every_parameter_defined(scheduler, keys):
    logins = {} if scheduler == "gridengine" else {"login_nodes": 2}
    cluster, found = parsed({"clusters.main": {**keys, **logins, "scheduler": scheduler}})
    assert unknown_names(cluster, scheduler) == []
    used = set(re.findall(r"\$(\w*)", found.template))
    assert used == {*found.parameters, "ManagedIdentity", "LustreAddress1"}


def test_queues_carry_their_settings():
    cluster, found = parsed(
        {"clusters.main": {**EVERYTHING, "idle_minutes": 2, "settings": {"A": 1}}}
    )
    mpi, htc, big = (cluster[f"nodearray {name}"] for name in ("mpi", "htc", "big"))
    flags = [
        (q["configuration"]["slurm.default_partition"], q["configuration"]["slurm.hpc"])
        for q in (mpi, htc, big)
    ]
    assert flags == [("true", "true"), ("false", "false"), ("false", "false")]
    assert (htc["MaxCount"], htc["Interruptible"], htc["ShutdownPolicy"]) == (
        "9",
        "true",
        "deallocate",
    )
    assert (big["ImageName"], big["volume boot"]["Size"]) == ("a:b:c:1", "256")
    assert found.parameters["SlurmAdditionalConfig"] == "SuspendTime=120\nA=1\n"


def test_free_text_goes_through_the_parameter_file():
    cluster, found = parsed({"clusters.main": EVERYTHING})
    defaults = cluster["node defaults"]
    shared, apps = (
        defaults[f"configuration cyclecloud.mounts.{n}"] for n in ("nfs_shared", "extra_apps")
    )
    references = [
        defaults["CloudInit"],
        shared["export_path"],
        apps["export_path"],
        apps["options"],
    ]
    assert [found.parameters[name[1:]] for name in references] == [
        SCRIPT,
        "/my home",
        "/a$b",
        "ro,soft",
    ]
    assert "volume shared" not in cluster["node scheduler"]


def test_every_node_is_private_and_mounts_every_file_system_in_its_zone():
    systems = {key: FILE_SYSTEM | {"zone": 2} for key in ("a", "b")}
    cluster, _ = parsed({"lustre": systems}, "slurm")
    defaults, *nodes = map(cluster.get, cluster.sections)
    mounts = [defaults[f"configuration cyclecloud.mounts.lustre_{key}"] for key in systems]
    assert [(m["type"], m["mountpoint"]) for m in mounts] == [
        ("lustre", "/mnt/a"),
        ("lustre", "/mnt/b"),
    ]
    assert [node["Zone"] for node in nodes] == ['"2"'] * 5
    assert defaults["network-interface eth0"]["AssociatePublicIpAddress"] == "false"
    assert cluster["node scheduler"]["volume shared"]["Persistent"] == "true"


def test_an_own_template_is_kept_and_its_parameters_keep_their_kind(tmp_path):
    (tmp_path / "lsf.txt").write_text("[cluster My LSF]\n")
    own = {"template": "lsf.txt", "parameters": {"N": 8, "V": "10", "W": 1.10, "ReturnProxy": True}}
    (tmp_path / "hpc.yaml").write_text(site_text({"clusters.main": own}))
    found = definition(Layout(inspect(tmp_path / "hpc.yaml").site), "main")
    assert (found.template, found.section) == ("[cluster My LSF]\n", "My LSF")
    expected = {"N": 8, "V": "10", "W": "1.1", "ReturnProxy": True, "UsePublicNetwork": False}
    assert expected.items() < found.parameters.items()
