"""Runs hpcctl in this process, for commands that start neither Node nor Terraform."""

import json

from click.testing import CliRunner

from hpcctl.commands.root import cli
from hpcctl.site.codes import LIVE


def invoke(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(item) for item in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def doctor(project, status=0):
    findings = json.loads(invoke("doctor", "--json", status=status).stdout)["findings"]
    assert project.writes() == []
    assert all(item["code"] in LIVE and item["hint"] and item["line"] for item in findings)
    return findings


def summary(findings):
    return {(item["severity"], item["code"]) for item in findings}
