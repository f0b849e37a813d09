import base64
import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from hpcctl.site.findings import dotted
from hpcctl.site.loader import inspect
from hpcctl.site.rules.registry import RULES
from tests.standin import company
from tests.support.sites import (
    DROP,
    EXAMPLES,
    FILE_SYSTEM,
    KEY,
    NETWORK_ONLY,
    inspect_text,
    site_text,
)


def openssh(key):
    formats = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return key.public_key().public_bytes(*formats).decode()


def subnet(role, cidr):
    return {f"network.subnets.{role}.cidr": cidr}


def lustre(tier, capacity):
    sku = f"AMLFS-Durable-Premium-{tier}"
    return {"lustre.scratch.sku": sku, "lustre.scratch.capacity_tib": capacity}


def tags(number):
    return {"tags": {f"key{index}": "v" for index in range(number)}}


def several(number):
    return {"lustre": {f"fs{index}": FILE_SYSTEM for index in range(number)}}


def scattered(number):
    return {"network.allowed_ips": [f"198.51.{n // 100}.{n % 100 * 2}" for n in range(number)]}


STATE = {"resource_group": "rg-state", "storage_account": "tfstate001"}
EXAMPLE_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB/jZedpStGBcOKYMCyLbX7bksQfp4jg1vT24dReM94N"
SPACE, ALLOWED, PUBLIC_KEY = "network.address_space", "network.allowed_ips", "admin.ssh_public_key"

QUEUE = {"size": "Standard_HB176rs_v4", "max_nodes": 2}
NFS = {"address": "10.0.200.4", "export": "/apps", "mount": "/apps"}


def cluster(queue=None, **keys):
    return {"clusters.main": {"queues": {"hpc": QUEUE | (queue or {})}, **keys}}


def users(**uids):
    return cluster(users={name: {"ssh_public_key": KEY, "uid": uid} for name, uid in uids.items()})


def existing(**keys):
    ranges = {"bastion": "0.0/26", "cyclecloud": "0.64/27", "lustre": "1.0/24", "hpc": "4.0/22"}
    subnets = {role: {"cidr": f"10.40.{cidr}"} for role, cidr in ranges.items()}
    network = {"existing": company.NETWORK, "subnets": subnets, "private_dns": "policy"}
    return {"network": network} | {f"network.{key}": value for key, value in keys.items()}


def pool(**keys):
    return {"batch.pools.p": {"size": "Standard_HB176rs_v4", "dedicated_nodes": 2, **keys}}


def gpus(size="ND96isr_H100_v5", **keys):
    return {"gpu_pools.g": {"size": size, "nodes": 2, **keys}}


def hours(**keys):
    return gpus(schedule={"days": "mon", "start": "08:00", "stop": "19:00", **keys})


PLAIN_IMAGE = "Canonical:ubuntu-24_04-lts:server"
ONE_SUBNET = {"network.subnets.cyclecloud.name": "all", "network.subnets.hpc.name": "all"}
SPOKE = {
    "network.hub": company.HUB,
    "network.outbound": "firewall",
    "network.firewall_ip": "10.99.0.4",
}
PRIVATE = {**SPOKE, "network.public_ips": False, "bastion.sku": "Premium"}
OWN_DNS = {"network.dns_servers": ["10.99.0.4"], "network.private_dns": "policy"}
NODES = {"identities.nodes": company.NODE_IDENTITY}
OLD_ACCOUNT = {"storage.data.existing": company.ACCOUNT}

# The code, a site just over the limit, and one just inside it.
CASES = [
    (
        "nat-needs-public-ip",
        {"network.public_ips": False, "bastion.sku": "Premium"},
        {"network.public_ips": False, "bastion.sku": "Premium", "network.outbound": "none"},
    ),
    ("private-bastion-sku", PRIVATE | {"bastion.sku": "Standard"}, PRIVATE | {ALLOWED: []}),
    ("firewall-ip", SPOKE | {"network.firewall_ip": DROP}, SPOKE),
    ("firewall-ip", SPOKE | {"network.outbound": "nat"}, {"network.hub": company.HUB}),
    ("hub-missing", {"network.gateway_transit": True}, SPOKE | {"network.gateway_transit": True}),
    ("firewall-unreachable", SPOKE | {"network.hub": DROP}, SPOKE),
    ("lustre-dns", OWN_DNS, OWN_DNS | {"lustre": DROP}),
    ("existing-subnet", existing() | {"jumpbox": {}}, existing()),
    (
        "existing-subnet",
        existing() | ONE_SUBNET,
        existing() | ONE_SUBNET | subnet("cyclecloud", "10.40.4.0/22"),
    ),
    ("existing-unchanged", existing(outbound="nat"), existing(address_space="10.40.0.0/16")),
    ("existing-unchanged", OLD_ACCOUNT | {"storage.data.replication": "ZRS"}, OLD_ACCOUNT),
    (
        "existing-unchanged",
        {"existing_resource_group": "a", "resource_group": "b"},
        {"existing_resource_group": "rg-state", "state": STATE},
    ),
    (
        "other-subscription",
        NODES | {"subscription": "9" * 8 + "-2222-4222-8222-222222222222"},
        NODES | SPOKE,
    ),
    ("unused-identity", NODES | {"cyclecloud": DROP}, NODES),
    (
        "dns-zone-missing",
        {"network.private_dns": company.BLOB_ZONE, "location": "usgovvirginia"},
        {"network.private_dns": company.BLOB_ZONE.lower()},
    ),
    ("own-dns-zone", existing(private_dns="create"), existing(private_dns=[company.BLOB_ZONE])),
    ("shared-keys", {"storage.data.shared_keys": False}, {"storage.locker.shared_keys": False}),
    (
        "endpoint-needed",
        {"storage.data.private_endpoint": False},
        OLD_ACCOUNT | {"storage.data.private_endpoint": False},
    ),
    ("ignored-tag", {"tags.Team": "x", "ignore_tags": "team"}, {"ignore_tags": "Cost center"}),
    ("batch-slots", pool(slots_per_node=257), pool(slots_per_node=256)),
    (
        "batch-slots",
        pool(size="Standard_D4s_v5", slots_per_node=17),
        pool(size="Standard_D4s_v5", slots_per_node=16),
    ),
    ("batch-mpi-slots", pool(mpi=True, slots_per_node=2), pool(mpi=True)),
    ("batch-no-nodes", pool(dedicated_nodes=0), pool(dedicated_nodes=0, spot_nodes=1)),
    ("batch-node-agent", pool(image="a:b:c"), pool(image="a:b:c", node_agent="batch.node.el 9")),
    (
        "batch-retired-image",
        pool(image="microsoft-azure-batch:ubuntu-server-container:20-04-lts"),
        pool(image="microsoft-dsvm:ubuntu-hpc:2404:24.04.2026072901"),
    ),
    ("batch-retiring-image", pool(image="microsoft-dsvm:ubuntu-hpc:2204"), pool()),
    ("batch-image-lacks", pool(image=PLAIN_IMAGE), pool(image=PLAIN_IMAGE, lustre_mounts=[])),
    (
        "batch-mounts",
        pool(blob_mounts=[f"box{n}" for n in range(11)]),
        pool(blob_mounts=[f"box{n}" for n in range(10)]),
    ),
    ("unknown-file-system", pool(lustre_mounts=["scrach"]), pool(lustre_mounts=["scratch"])),
    ("mpi-nodes", pool(mpi=True, dedicated_nodes=101), pool(mpi=True, dedicated_nodes=100)),
    ("mpi-on-spot", pool(mpi=True, spot_nodes=1), pool(spot_nodes=1)),
    (
        "nodes-fit-subnet",
        pool(spot_nodes=10) | subnet("hpc", "10.0.8.0/28"),
        pool(spot_nodes=9) | subnet("hpc", "10.0.8.0/28"),
    ),
    ("gpu-size", gpus("HB176rs_v4"), gpus("NC4as_T4_v3")),
    ("gpu-size", gpus("NC4as_T4_v3", infiniband=True), gpus(infiniband=True)),
    ("mpi-nodes", gpus(infiniband=True, nodes=101), gpus(nodes=101)),
    (
        "rdma-range",
        gpus(infiniband=True) | {SPACE: "172.16.128.0/20"},
        gpus(infiniband=True) | {SPACE: "172.17.0.0/20"},
    ),
    ("nvidia-only", gpus("ND96isr_MI300X_v5", mig="off"), gpus("ND96isr_MI300X_v5")),
    ("mig-profile", gpus(mig="1g.5gb"), gpus("ND96asr_v4", mig="1g.5gb")),
    ("mig-profile", gpus("NC4as_T4_v3", mig="1g.5gb"), gpus("NC4as_T4_v3", mig=False)),
    ("cuda-version", gpus(cuda_version="11.7"), gpus(cuda_version="11.8")),
    ("cuda-version", gpus("ND40rs_v2", cuda_version="13.0"), gpus("ND40rs_v2", cuda_version=12.9)),
    ("driver-version", gpus(driver_version="515.105.01"), gpus(driver_version=520)),
    (
        "driver-version",
        gpus(driver_version=575, cuda_version="13.0"),
        gpus(driver_version=580, cuda_version="13.0"),
    ),
    (
        "driver-behind-cuda",
        gpus(driver_version="550.54.13", cuda_version="12.4"),
        gpus(driver_version="550.54.14", cuda_version="12.4"),
    ),
    ("power-limit", gpus(power_limit_watts=701), gpus(power_limit_watts=700)),
    ("nccl-variable", gpus(nccl_env={"A": 'b"'}), gpus(nccl_env={"A": "^=b:1,c"})),
    (
        "nccl-advice",
        gpus(nccl_env={"NCCL_SOCKET_IFNAME": "ens"}),
        gpus(nccl_env={"NCCL_SOCKET_IFNAME": "eth0"}),
    ),
    ("gpu-image", gpus(image=PLAIN_IMAGE), gpus(image=PLAIN_IMAGE, lustre_mounts=[])),
    ("schedule-timezone", hours(timezone="Berlin"), hours(timezone="America/New_York")),
    ("schedule-timezone", hours(timezone="Asia/Omsk"), hours()),
    ("schedule-hours", hours(stop="8:00"), hours(stop="7:59")),
    ("schedule-hours", hours(off_nodes=3), hours(off_nodes=2)),
    (
        "gpu-unreachable",
        gpus() | {"cyclecloud": DROP},
        gpus() | {"cyclecloud": DROP, "jumpbox": {}},
    ),
    (
        "nodes-fit-subnet",
        gpus(nodes=12) | subnet("hpc", "10.0.8.0/28"),
        gpus(nodes=11) | subnet("hpc", "10.0.8.0/28"),
    ),
    (
        "budget-alerts",
        {"budget": {"monthly_amount": 9, "alert_percents": "1 2 3 4 5"}},
        {"budget": {"monthly_amount": 9, "alert_percents": "1 2 3 4 4"}},
    ),
    (
        "cluster-count",
        {"clusters": {f"set{n}": {"queues": {"q": QUEUE}} for n in range(24)}},
        {"clusters": {f"set{n}": {"queues": {"q": QUEUE}} for n in range(23)}},
    ),
    ("forbidden-range", {SPACE: "169.254.0.0/16"}, {SPACE: "192.168.0.0/16"}),
    ("public-address-space", {SPACE: "11.0.0.0/16"}, {SPACE: "100.64.0.0/16"}),
    ("address-space-size", {SPACE: "10.0.0.0/26"}, {SPACE: "10.0.0.0/24"}),
    ("subnet-outside-network", subnet("hpc", "10.1.0.0/24"), subnet("hpc", "10.0.255.0/24")),
    (
        "subnet-overlap",
        subnet("lustre", "10.0.8.0/24") | subnet("hpc", "10.0.8.0/22"),
        subnet("lustre", "10.0.7.0/24") | subnet("hpc", "10.0.8.0/22"),
    ),
    ("bastion-subnet-size", subnet("bastion", "10.0.0.0/27"), subnet("bastion", "10.0.0.0/26")),
    ("subnet-size", subnet("cyclecloud", "10.0.1.0/30"), subnet("cyclecloud", "10.0.1.0/29")),
    ("allowed-ips-empty", {ALLOWED: []}, {**NETWORK_ONLY, ALLOWED: []}),
    ("open-to-internet", {ALLOWED: ["0.0.0.0/1", "128.0.0.0/1"]}, {ALLOWED: ["8.0.0.0/8"]}),
    ("allowed-ip-private", {ALLOWED: ["172.31.0.1"]}, {ALLOWED: ["172.32.0.1"]}),
    ("example-address", {ALLOWED: ["203.0.113.7"]}, {ALLOWED: ["203.0.114.7"]}),
    ("server-unreachable", {"bastion": False}, NETWORK_ONLY),
    ("server-unreachable", {"bastion.sku": "Basic"}, {"bastion.sku": "Premium"}),
    ("site-name", {"name": "../up"}, {"name": "A"}),
    ("site-name", {"name": "a" * 41}, {"name": "a" * 40}),
    ("site-name", {"suffix": "K3X"}, {"suffix": "00120"}),
    ("key-name", {"lustre": {"1st": FILE_SYSTEM}}, {"lustre": {"Fs_1-a": FILE_SYSTEM}}),
    ("resource-name", {"resource_group": "rg."}, {"resource_group": "rg_(1).a"}),
    ("resource-name", {"resource_group": "r" * 91}, {"resource_group": "r" * 90}),
    ("resource-name", {"network.name": "v"}, {"network.name": "v_"}),
    ("resource-name", {"network.subnets.hpc.name": "a b"}, {"network.subnets.hpc.name": "a.b"}),
    ("resource-name", {"bastion.name": "ab"}, {"bastion.name": "b" * 80}),
    ("resource-name", {"cyclecloud.name": "cc_01"}, {"cyclecloud.name": "cc-01"}),
    ("resource-name", {"cyclecloud.name": "123"}, {"cyclecloud.name": "123a"}),
    ("resource-name", {"storage.data.name": "My-Data"}, {"storage.data.name": "d" * 24}),
    ("resource-name", {"lustre.scratch.name": "fs-"}, {"lustre.scratch.name": "f_s"}),
    ("container-name", {"storage.data.containers": ["a--b"]}, {"storage.data.containers": ["a-b"]}),
    (
        "container-name",
        {"lustre.scratch.blob.container": "Da"},
        {"lustre.scratch.blob.container": "dat"},
    ),
    (
        "reserved-subnet-name",
        {"network.subnets.bastion.name": "jump"},
        {"network.subnets.bastion.name": "AzureBastionSubnet"},
    ),
    (
        "reserved-subnet-name",
        {"network.subnets.hpc.name": "GatewaySubnet"},
        {"network.subnets.hpc.name": "Gateway"},
    ),
    (
        "duplicate-name",
        {"network.subnets.hpc.name": "Lustre-Snet"},
        {"network.subnets.hpc.name": "lustre-snet2"},
    ),
    ("duplicate-name", {"lustre.Scratch": FILE_SYSTEM}, {"lustre.scratch2": FILE_SYSTEM}),
    ("duplicate-name", {"storage.data.name": "tfstate001", "state": STATE}, {"state": STATE}),
    ("unknown-region", {"location": "koreacentrl"}, {"location": "Korea Central"}),
    ("admin-name", {"admin.username": "admin"}, {"admin.username": "admin3"}),
    ("admin-name", {"admin.username": "Ada"}, {"admin.username": "ada.l_1-x"}),
    ("ssh-key", {PUBLIC_KEY: DROP}, {PUBLIC_KEY: KEY.removesuffix(" test")}),
    ("ssh-key", {PUBLIC_KEY: KEY[:60]}, {PUBLIC_KEY: f"{KEY} with more words\n"}),
    ("ssh-key", {PUBLIC_KEY: f"{KEY}\n{KEY}"}, {}),
    ("ssh-key", {PUBLIC_KEY: "ssh-rsa " + base64.b64encode(b"no key").decode()}, {}),
    (
        "ssh-key-type",
        {PUBLIC_KEY: openssh(rsa.generate_private_key(65537, 1024))},
        {PUBLIC_KEY: openssh(rsa.generate_private_key(65537, 2048))},
    ),
    ("ssh-key-type", {PUBLIC_KEY: openssh(ec.generate_private_key(ec.SECP256R1()))}, {}),
    ("private-key", {PUBLIC_KEY: "-----BEGIN OPENSSH PRIVATE KEY-----"}, {}),
    ("example-key", {PUBLIC_KEY: EXAMPLE_KEY}, {}),
    ("unknown-size", {"cyclecloud.size": "Standard_D4s_v9"}, {"cyclecloud.size": "d4s_v6"}),
    ("retired-size", {"cyclecloud.size": "Standard_NC6s_v3"}, {}),
    ("retiring-size", {"cyclecloud.size": "Standard_F4s_v2"}, {}),
    ("server-size", {"cyclecloud.size": "Standard_D2s_v5"}, {"cyclecloud.size": "Standard_D4s_v5"}),
    ("server-size", {"cyclecloud.size": "Standard_ND128isr_GB300_v6"}, {}),
    (
        "image-version",
        {"cyclecloud.image_version": "latest"},
        {"cyclecloud.image_version": "8.9.3"},
    ),
    ("suffix-missing", {"suffix": DROP}, {**NETWORK_ONLY, "suffix": DROP}),
    ("unused-locker", {"cyclecloud": DROP, "storage.locker": {}}, {"storage.locker": {}}),
    ("storage-ip-rules", scattered(401), scattered(400)),
    ("state-group", {"state": STATE, "resource_group": "RG-State"}, {"state": STATE}),
    ("lustre-capacity", lustre(125, 20), lustre(125, 32)),
    ("lustre-capacity", lustre(40, 0), lustre(40, 48)),
    ("lustre-ceiling", lustre(500, 132), lustre(500, 128)),
    (
        "lustre-subnet-size",
        lustre(500, 20) | subnet("lustre", "10.0.2.0/27"),
        lustre(500, 16) | subnet("lustre", "10.0.2.0/27"),
    ),
    (
        "lustre-subnet-advice",
        several(9) | {SPACE: "10.0.0.0/22"},
        several(8) | {SPACE: "10.0.0.0/22"},
    ),
    (
        "lustre-subnet-advice",
        lustre(40, 48) | subnet("lustre", "10.0.2.0/27"),
        lustre(40, 48) | subnet("lustre", "10.0.2.0/25"),
    ),
    ("lustre-containers", {"lustre.scratch.blob.container": "logs"}, {}),
    (
        "lustre-import-prefix",
        {"lustre.scratch.blob.import_prefix": "in"},
        {"lustre.scratch.blob.import_prefix": "/in put"},
    ),
    ("mount-path", {"lustre.scratch.mount": "/a; reboot"}, {"lustre.scratch.mount": "/a/b.c-d/"}),
    ("mount-path", {"lustre.scratch.mount": "/etc/"}, {"lustre.scratch.mount": "/opt/data"}),
    (
        "duplicate-mount",
        {"lustre.two": {**FILE_SYSTEM, "mount": "/lustre/"}},
        {"lustre.two": FILE_SYSTEM},
    ),
    ("tag-count", tags(50), tags(49)),
    ("tag-key", {"tags": {"a/b": "v"}}, {"tags": {"a b:c": "a/b<>%"}}),
    ("tag-key", {"tags": {"k" * 129: "v"}}, {**NETWORK_ONLY, "tags": {"k" * 512: "v"}}),
    ("tag-value", {"tags.env": "é" * 129}, {"tags.env": "v" * 256}),
    ("duplicate-tag", {"tags.ENV": "x"}, {"tags.env2": "x"}),
    ("reserved-tag", {"tags.hpcctl-site": "x"}, {"tags.hpcctl": "x"}),
    ("tag-normalized", {"tags.env": "e\u0301"}, {"tags.env": "\u00e9"}),
    ("unknown-waiver", {"ignore": ["bastion-subnet"]}, {"ignore": ["quota", "tag-key"]}),
    ("unknown-waiver", {"ignore": ["site-name"]}, {}),
    ("server-unreachable", {"bastion": False}, {"bastion": False, ALLOWED: ["10.9.0.0/16"]}),
    (
        "windows-admin-name",
        {"jumpbox.os": "windows", "admin.username": "a" * 21},
        {"jumpbox": True, "admin.username": "a" * 21},
    ),
    ("duplicate-name", {"jumpbox.name": "hpc-lab-cyclecloud"}, {"jumpbox": True}),
    ("retired-size", cluster({"size": "Standard_NC24rs_v3"}), cluster()),
    ("cluster-needs-cyclecloud", {**cluster(), "cyclecloud": DROP}, cluster()),
    (
        "cluster-needs-cyclecloud",
        {**cluster(), "cyclecloud.set_up": False},
        {"cyclecloud.set_up": False},
    ),
    ("cluster-names", cluster(queues={"Big_Mem": QUEUE}), cluster(queues={"big-mem": QUEUE})),
    ("cluster-names", cluster(queues={"login": QUEUE}), cluster(queues={"q" * 28: QUEUE})),
    (
        "cluster-names",
        cluster(scheduler="openpbs", queues={"q" * 16: QUEUE}),
        cluster(scheduler="openpbs", queues={"q" * 15: QUEUE}),
    ),
    ("no-queue", cluster(queues={}), cluster()),
    (
        "default-queue",
        cluster(queues={"a": QUEUE, "b": QUEUE}),
        cluster(queues={"a": QUEUE, "b": QUEUE | {"default": True}}),
    ),
    (
        "default-queue",
        cluster(queues=dict.fromkeys("ab", QUEUE | {"default": True})),
        cluster({"default": True}),
    ),
    ("template-keys", cluster(parameters={"A": 1}), cluster(settings={"A": 1})),
    (
        "nodes-fit-subnet",
        cluster({"max_nodes": 59}) | subnet("hpc", "10.0.8.0/26"),
        cluster({"max_nodes": 58}) | subnet("hpc", "10.0.8.0/26"),
    ),
    (
        "mpi-nodes",
        cluster({"mpi": True, "max_nodes": 101}),
        cluster({"mpi": True, "max_nodes": 100}),
    ),
    (
        "mpi-without-infiniband",
        cluster({"mpi": True, "size": "Standard_D8as_v5"}),
        cluster({"size": "Standard_D8as_v5"}),
    ),
    ("mpi-on-spot", cluster({"mpi": True, "spot": True}), cluster({"spot": True})),
    (
        "scheduler-image",
        cluster(scheduler="openpbs", image="a:ubuntu-hpc:2204:1"),
        cluster(image="a:ubuntu-hpc:2204:1"),
    ),
    (
        "lustre-image",
        cluster({"image": "cycle.image.ubuntu22"}),
        cluster({"image": "cycle.image.ubuntu22"}) | {"lustre": DROP},
    ),
    (
        "lustre-secure-boot",
        cluster(trusted_launch=True),
        cluster(trusted_launch=True) | {"lustre": DROP},
    ),
    (
        "lustre-zones",
        cluster() | {"lustre.two": FILE_SYSTEM | {"zone": 2}},
        {"lustre.two": FILE_SYSTEM | {"zone": 2}},
    ),
    (
        "login-nodes",
        cluster(scheduler="gridengine", login_nodes=1),
        cluster(scheduler="gridengine"),
    ),
    ("scheduler-setting", cluster(settings={"A": "1\nB=2"}), cluster(settings={"A": "x=1 y=$2"})),
    ("cluster-user", users(ada=30001, bob=30001), users(ada=30001, bob=30002)),
    ("cluster-user", users(slurm=30001), users(ada=None)),
    (
        "nfs-export",
        cluster(mounts={"a": NFS | {"address": "nas:/apps"}}),
        cluster(mounts={"a": NFS}),
    ),
    (
        "duplicate-mount",
        cluster(mounts={"a": NFS | {"mount": "/lustre"}}),
        cluster(mounts={"a": NFS}),
    ),
    (
        "mount-path",
        cluster(mounts={"a": NFS | {"mount": "/shared"}}),
        {"lustre.scratch.mount": "/shared"},
    ),
    ("cloud-init-header", cluster(cloud_init="echo hi"), cluster(cloud_init="#cloud-config\n")),
]


def findings(changes):
    return inspect_text(site_text(changes)).findings


def codes(changes):
    return [finding.code for finding in findings(changes)]


def test_every_rule_has_a_case():
    assert {code for code, _, _ in CASES} | {"project-size"} == RULES.keys()


@pytest.mark.parametrize(("code", "bad", "good"), CASES, ids=[case[0] for case in CASES])
def test_rule_on_both_sides_of_its_limit(code, bad, good):
    (finding,) = findings(bad)
    assert (finding.code, finding.severity) == (code, RULES[code].severity)
    assert codes(good) == []
    waived = {**bad, "ignore": [*bad.get("ignore", []), code]}
    assert (code not in codes(waived)) == RULES[code].waivable


HINTED = [
    pytest.param(bad, id=code)
    for code, bad, _ in CASES
    if code
    not in (
        "key-name",
        "tag-key",
        "lustre-containers",
        "duplicate-name",
        "cluster-names",
        "cluster-user",
        "private-bastion-sku",
    )
    and re.match(r"use \S+$|use \d+ or|set network\.", findings(bad)[0].hint)
]


@pytest.mark.parametrize("bad", HINTED)
def test_the_value_in_a_hint_works(bad):
    (finding,) = findings(bad)
    value = re.match(r"(?:use|set \S+ to) ([^\s,]+)", finding.hint)[1]
    assert codes({**bad, dotted(finding.path).removesuffix(".0"): value}) == []


def test_a_capacity_between_steps_suggests_both_neighbours():
    assert findings(lustre(125, 20))[0].hint == "use 16 or 32"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_examples_warn_only_of_being_examples(example):
    found = inspect_text(example.read_bytes()).findings
    assert {finding.code for finding in found} - {"example-address"} == {"example-key"}


def test_projects_and_templates_are_read_and_judged(tmp_path):
    def found(**keys):
        changes = {"clusters.main": keys} if "template" in keys else cluster(**keys)
        (tmp_path / "hpc.yaml").write_text(site_text(changes))
        return [finding.code for finding in inspect(tmp_path / "hpc.yaml").findings]

    assert found(projects="p") == found(template="t.txt") == ["attachment"]
    (tmp_path / "t.txt").write_text("[cluster lsf]")
    assert found(template="t.txt") == []
    assert found(template="t.txt", login_nodes=1) == ["template-keys"]

    script = tmp_path / "p" / "specs" / "default" / "cluster-init" / "scripts" / "a.sh"
    script.parent.mkdir(parents=True)
    (tmp_path / "p" / "project.ini").write_text("[project]\nname = p\nversion = 1.0.0")
    for content, expected in [
        (b"#!/bin/sh\n", []),
        (b"#!/bin/sh\r\n", ["attachment"]),
        (b"-----BEGIN RSA PRIVATE KEY-----", ["attachment"]),
        (b"#" * 200_000, ["project-size"]),
    ]:
        script.write_bytes(content)
        assert found(projects="p") == expected
