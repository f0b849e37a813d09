import json
import subprocess

import pytest

from hpcctl.site.loader import inspect
from tests.support.commands import invoke
from tests.support.sites import KEY

MY_KEY = f"{KEY} me@host: #1"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh" / "id_ed25519.pub").write_text(f"{MY_KEY}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_starter_is_valid_with_my_key_and_a_fresh_suffix(folder):
    for name in ("hpc.yaml", "two.yaml"):
        invoke("init", "-f", name, "--allow-ip", "198.51.100.7", "--location", "West Europe")
    first, second = inspect(folder / "hpc.yaml"), inspect(folder / "two.yaml")
    assert first.findings == []
    assert first.site.admin.ssh_public_key == MY_KEY
    assert first.site.suffix != second.site.suffix
    assert not first.site.cyclecloud.accept_terms
    link = (folder / "hpc.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert json.loads((folder / link).read_text()) == json.loads(invoke("schema").stdout)


def test_git_ignores_what_holds_secrets_and_nothing_else(folder):
    invoke("init")
    subprocess.run(["git", "init", "-q"], check=True)
    secret = [".hpcctl/x.tfstate", "cdktf.out/a", "r.tfplan", "a.tfvars", "b.tfstate.backup"]
    command = ["git", "check-ignore", *secret, "hpc.yaml", "hpc.lock.hcl"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split() == secret


def test_nothing_is_overwritten(folder):
    (folder / ".gitignore").write_text("mine\n")
    assert "*.tfstate" in invoke("init").stderr
    before = (folder / "hpc.yaml").read_text()
    assert "already exists" in invoke("init", status=1).stderr
    assert (folder / "hpc.yaml").read_text() == before
    assert (folder / ".gitignore").read_text() == "mine\n"


def test_without_a_key_it_says_how_to_make_one(folder):
    (folder / ".ssh" / "id_ed25519.pub").unlink()
    assert "ssh-keygen" in invoke("init").stderr


@pytest.mark.parametrize(
    "arguments", [("--name", "a b"), ("--allow-ip", "10.0.0.1/8"), ("--ssh-key", "absent.pub")]
)
def test_a_bad_answer_writes_nothing(folder, arguments):
    assert "hint:" in invoke("init", *arguments, status=1).stderr
    assert [path.name for path in folder.iterdir()] == [".ssh"]
