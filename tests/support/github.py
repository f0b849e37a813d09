"""Runs the shell steps of a workflow's job, with fakes of the two programs that a runner adds."""

import re
import sys

from ruamel.yaml import YAML

from tests.standin.model import CLIENT_SECRET

HEAD = "a1" * 20
_AZ = """#!/bin/bash
set -eu
[[ "$1 $2" == "storage blob" && $AZURE_STORAGE_AUTH_MODE == login ]]
verb=$3
while (($#)); do
  case $1 in --name) blob=$BLOBS/${2//\\//_} ;; --file) file=$2 ;; esac
  shift
done
if [[ $verb == upload ]]; then cp "$file" "$blob"; else cp "$blob" "$file"; fi
"""


def log_in_by_oidc(project):
    """As a job with `id-token: write` finds it."""
    del project.env["ARM_CLIENT_SECRET"]
    project.env |= {
        "ARM_USE_OIDC": "true",
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{project.env['STANDIN_URL']}/identity/github",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": CLIENT_SECRET,
    }


def run_job(project, name, status=0):
    (file,) = (project.folder / ".github" / "workflows").iterdir()
    workflow, runner = YAML(typ="safe").load(file), project.folder.with_name("runner")
    runner.mkdir(exist_ok=True)
    programs = {"az": _AZ, "gh": f"#!/bin/sh\necho {HEAD}\n"}
    programs["hpcctl"] = f'#!/bin/sh\nexec "{sys.executable}" -m hpcctl "$@"\n'
    for program, text in programs.items():
        (runner / program).write_text(text)
        (runner / program).chmod(0o755)
    step = workflow["jobs"][name]["steps"][-1]
    variables = {k: v for k, v in workflow["env"].items() if not re.search(r"\$\{\{", v)}
    variables |= {"PATH": f"{runner}:{project.env['PATH']}", "BLOBS": runner, "REVIEWED": HEAD}
    variables |= {"GITHUB_STEP_SUMMARY": runner / "summary", "GITHUB_REPOSITORY": "o/r"}
    settings = [f"{k}={v}" for k, v in (variables | {"GITHUB_SHA": "b2" * 20}).items()]
    return project.run(
        "env", *settings, "bash", "-eo", "pipefail", "-c", step["run"], status=status
    )
