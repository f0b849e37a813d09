import json

from tests.support.commands import invoke
from tests.support.sites import ROOT

LANDING_ZONE = ROOT / "examples" / "landing-zone.yaml"


def test_it_needs_no_login_and_says_what_it_cannot_know(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = invoke("requirements", "-f", ROOT / "examples" / "lab.yaml")
    assert "`/subscriptions/<subscription>/resourceGroups/hpc-lab-rg` | hpcctl |" in result.stdout
    assert "not known yet" in result.stdout and "not looked up" in result.stderr
    for table in (block for block in result.stdout.split("\n\n") if block.startswith("|")):
        assert len({line.count("|") for line in table.splitlines()}) == 1


def test_quota_subnets_and_firewall_follow_the_site():
    found = json.loads(invoke("requirements", "-f", LANDING_ZONE, "--offline", "--json").stdout)
    quota = {row["name"]: (row["idle"], row["full_scale"]) for row in found["quota"]}
    assert quota["standardHBv4Family"] == (0, 32 * 176) and quota["cores"] == (8, 8 + 32 * 176)
    nodes = next(row for row in found["subnets"] if row["role"] == "hpc")
    assert (nodes["name"], nodes["addresses"], nodes["smallest_prefix"]) == ("snet-compute", 33, 26)
    server = [row for row in found["firewall"] if row["source"] == "10.40.0.0/27"]
    assert {"management.azure.com", "github.com"} <= {d for r in server for d in r["destinations"]}
    assert not any("Administrator" in row["role"] for row in found["deployer_roles"])
