"""The real scripts, against strict fakes of the programs that they call."""

import itertools
import json
import shutil
import subprocess

import pytest

from hpcctl.cyclecloud import payloads
from hpcctl.site.layout import Layout
from hpcctl.site.loader import inspect
from tests.support.machine import Machine
from tests.support.project import tool
from tests.support.sites import KEY, site_text, site_with

pytestmark = pytest.mark.slow

FROM_APPLY = {
    "GROUP_ID": "/subscriptions/sub/resourceGroups/research-rg",
    "NODE_IDENTITY": "/identity",
    "PARAMETER_ManagedIdentity": "/identity",
    "PARAMETER_LustreAddress1": "10.10.4.4",
}
AWKWARD_KEY = f'{KEY} it\'s $(touch pwned) "${{HOME}}"'
USERS = {"users": {"ada": {"ssh_public_key": AWKWARD_KEY, "uid": 30001}}}


def slurm(**keys):
    return Layout(site_with({f"clusters.main.{key}": v for key, v in keys.items()}, "slurm"))


def run(machine, command, status=0, **variables):
    code, output, errors = machine(command.script, FROM_APPLY | command.parameters | variables)
    assert code == status, errors
    assert machine.password not in output + errors
    return output + errors


def apply(machine, layout, status=0, **variables):
    return run(machine, payloads.cluster_command(layout, "main"), status, **variables)


def operate(machine, operation, layout=None, status=0):
    script = payloads.operation_script(layout or slurm(), "main", operation)
    return run(machine, payloads.Command("", script, {}), status)


@pytest.fixture
def new(tmp_path):
    return Machine(tmp_path / "root")


@pytest.fixture(scope="module")
def _set_up(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("server") / "root")
    run(machine, payloads.setup_command(slurm()))
    return machine


@pytest.fixture
def server(new, _set_up):
    for folder in ("var", "root"):
        shutil.copytree(_set_up.root / folder, new.root / folder)
    new.set(**_set_up.state | {"calls": []})
    (new.root / "lustre").mkdir()
    (new.root / "lustre").chmod(0o755)
    return new


def test_setup_waits_out_a_slow_server_and_slow_roles_and_can_run_twice(new):
    new.set(slow={"start": 2, "records": 1, "ui": 2, "roles": 2, "locker": 7})
    layout = Layout(site_with({"admin.ssh_public_key": AWKWARD_KEY}, "slurm"))
    run(new, payloads.setup_command(layout), HPCCTL_POLL_SECONDS="40")
    state, password = new.state, new.password
    assert state["records"][-1]["PublicKey"] == AWKWARD_KEY
    assert {
        "AzureRMSubscriptionId": "sub",
        "AzureResourceGroup": "research-rg",
        "RMStorageAccount": "researchlockerp7m2c4",
        "LockerIdentity": "/identity",
        "AzureRMUseManagedIdentity": True,
    }.items() < state["account"].items()
    assert [later - earlier for earlier, later in itertools.pairwise(state["locker_retries"])] == [
        120
    ]
    assert password not in "".join(state["command_lines"])
    holders = [
        f for f in new.root.rglob("*") if f.is_file() and password.encode() in f.read_bytes()
    ]
    assert {file.name for file in holders} == {"password", "fake.json"}

    run(new, payloads.setup_command(layout), NODE_IDENTITY="/other")
    assert new.password == password
    assert sum(record["AdType"] == "AuthenticatedUser" for record in new.state["records"]) == 1
    assert new.state["account"]["LockerIdentity"] == "/other"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            {"broken": "cycle_server await_startup"},
            "600 s in vain for CycleCloud to start: it broke",
        ),
        ({"slow": {"records": 999}}, "import the admin records"),
        ({"slow": {"ui": 999}}, "the web UI"),
        ({"broken": "cyclecloud initialize"}, "the CLI to log in: it broke"),
        ({"slow": {"roles": 999}}, "AuthorizationFailed"),
        ({"slow": {"locker": 999}}, "cannot reach the account researchlockerp7m2c4"),
    ],
    ids=["start", "records", "ui", "cli", "roles", "locker"],
)
def test_setup_gives_up_on_each_step_with_its_cause_and_recovers(new, fault, cause):
    new.set(**fault)
    assert cause in run(new, payloads.setup_command(slurm()), status=1)
    new.set(slow={}, broken="")
    run(new, payloads.setup_command(slurm()))


def test_a_cluster_is_imported_started_and_later_rescaled(server):
    server.set(slow={"upload": 1, "sizes": 2, "nodes": 3})
    apply(server, slurm(**USERS))
    steps = ("project upload", "import_cluster", "execute", "start_cluster", "azslurm scale")
    calls = server.state["calls"]
    order = [max(n for n, call in enumerate(calls) if step in call) for step in steps]
    assert order == sorted(order)
    assert server.state["clusters"]["main"]["parameters"]["LustreAddress1"] == "10.10.4.4"
    assert server.state["users"] == {"ada": "30001"}
    keys = (server.root / "shared/home/ada/.ssh/authorized_keys").read_text()
    assert keys == f"{AWKWARD_KEY}\nmade\n"
    assert (server.root / "lustre").stat().st_mode & 0o7777 == 0o1777

    apply(server, slurm(**USERS, **{"queues.hpc.max_nodes": 32}))
    assert "MaxCount = 32" in server.state["clusters"]["main"]["template"]
    assert server.state["calls"].count("azslurm scale") == 2
    assert not any("terminate" in call for call in server.state["calls"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"broken": "curl"}, "CycleCloud does not answer"),
        ({"slow": {"upload": 999}}, "Unexpected command failure"),
        ({"broken": "cyclecloud import_cluster"}, "could not import main: it broke"),
        ({"slow": {"sizes": 999}}, "does not know the size of scheduler"),
        ({"broken": "cyclecloud start_cluster"}, "could not start main"),
        ({"starts_as": "Failed", "retries_as": "Failed"}, "scheduler is Failed no quota"),
        ({"broken": "ssh"}, "could not add the users"),
        ({"broken": "azslurm"}, "could not rescale Slurm"),
    ],
    ids=["api", "upload", "import", "sizes", "start", "head", "ssh", "scale"],
)
def test_a_cluster_gives_up_on_each_step_with_its_cause_and_recovers(server, fault, cause):
    server.set(**fault)
    assert cause in apply(server, slurm(), status=1)
    server.set(slow={}, broken="", retries_as="Ready")
    apply(server, slurm())


def test_the_server_itself_refuses_what_would_break_a_running_cluster_or_its_homes(server):
    apply(server, slurm())
    resized = slurm(**{"queues.htc.size": "Standard_D8as_v5"})
    assert "clusters.main.queues.htc needs main stopped" in apply(server, resized, status=1)
    assert "stopped" in apply(server, slurm(), status=1, PARAMETER_LustreAddress1="10.10.4.9")
    operate(server, "stop")
    moved = slurm(home={"address": "nas", "export": "/home"})
    assert "would delete the home directories" in apply(server, moved, status=1)
    assert server.state["calls"].count("cyclecloud import_cluster main") == 1

    apply(server, resized)
    server.set(slow={"nodes": 3})
    operate(server, "delete")
    assert "no cluster" in operate(server, "delete")
    apply(server, moved)


def test_openpbs_gets_queues_and_its_idle_time(server):
    layout = slurm(scheduler="openpbs", idle_minutes=15, settings={"max_array_size": 9})
    for _ in range(2):
        apply(server, layout)
    queues = server.state["queues"]
    assert {name: q["default_chunk.slot_type"] for name, q in queues.items()} == {
        n: n for n in ("gpu", "hpc", "htc")
    }
    assert [queues[name]["resources_default.ungrouped"] for name in ("hpc", "htc")] == [
        "false",
        "true",
    ]
    assert server.state["server"] == {"default_queue": "hpc", "max_array_size": "9"}
    assert json.loads((server.root / "opt/cycle/pbspro/autoscale.json").read_text()) == {
        "idle_timeout": 900
    }
    assert "wrote to /lustre" in operate(server, "check", layout)


def test_grid_engine_gets_a_default_array_and_its_settings(server):
    layout = slurm(scheduler="gridengine", login_nodes=0, settings={"maxujobs": 5})
    for _ in range(2):
        apply(server, layout)
    assert (server.root / "sge/default/common/sge_request").read_text() == "-l nodearray=hpc\n"
    assert server.state["sconf"] == "algorithm default\nmaxujobs 5\n"


def test_check_fails_on_a_mount_that_is_missing(server):
    layout = slurm(
        mounts={"apps": {"address": "nas", "export": "/a", "mount": "/apps", "options": "ro"}}
    )
    apply(server, layout)
    assert "FAILED /apps" in operate(server, "check", layout, status=1)
    (server.root / "apps").mkdir()
    assert "wrote to /lustre\nread /apps" in operate(server, "check", layout)
    assert list((server.root / "lustre").iterdir()) == []


def test_projects_and_cloud_init_arrive_byte_for_byte(server, tmp_path):
    text = "#!/bin/bash\necho \"${HOME}\" $${x} %{y} '''a''' \\n `b` 한\n\n"
    files = {
        "project.ini": b"[project]\nname = mine\nversion = 2.0.0\n",
        "specs/execute/cluster-init/scripts/a b's.sh": text.encode(),
        "specs/execute/cluster-init/files/blob": bytes(range(256)),
    }
    for name, content in files.items():
        (tmp_path / "p" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "p" / name).write_bytes(content)
    keys = {"clusters.main.projects": ["p"], "clusters.main.cloud_init": text}
    (tmp_path / "hpc.yaml").write_text(site_text(keys, "slurm"))
    apply(server, Layout(inspect(tmp_path / "hpc.yaml").site))
    assert server.state["projects"]["mine"] == {name: data.hex() for name, data in files.items()}
    imported = server.state["clusters"]["main"]
    assert imported["parameters"]["CloudInit"] == text
    assert imported["template"].count("[[[cluster-init mine:execute:2.0.0]]]") == 3


def test_every_script_passes_shellcheck(server, tmp_path):
    layout = slurm(**USERS)
    apply(server, layout)
    uploaded = server.state["projects"]["hpcctl-main"]
    scripts = [bytes.fromhex(data).decode() for name, data in uploaded.items() if ".sh" in name]
    scripts += [
        payloads.setup_command(layout).script,
        payloads.cluster_command(layout, "main").script,
        payloads.operation_script(layout, "main", "check"),
        payloads.password_script(b"key"),
        payloads.check_script(layout, "main"),
    ]
    assert len(scripts) == 7
    for script in scripts:
        # A key's comment is meant to stay in single quotes, and scripts share their variables.
        command = [tool("linters/bin/shellcheck"), "--exclude=SC2016,SC2034,SC2329", "-"]
        done = subprocess.run(command, input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
