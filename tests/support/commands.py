"""Runs hpcctl in this process, for commands that start neither Node nor Terraform."""

from click.testing import CliRunner

from hpcctl.commands.root import cli


def invoke(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(item) for item in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
