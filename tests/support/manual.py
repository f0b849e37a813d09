"""Types the manual's commands into a shell, as a reader who answers yes would."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.sites import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks():
    """By page and heading, as in `recovery: Remote state`."""
    found = {}
    for page in PAGES:
        heading = ""
        for title, code in re.findall(r"(?ms)^#+ ([^\n]+)|^```(.*?)^```", page.read_text()):
            heading = title or heading
            if code.startswith("sh\n"):
                found.setdefault(f"{page.stem}: {heading}", []).extend(code.splitlines()[1:])
    return found


def type_in(project, line):
    """Gives stdout. A line that checks for differences may find some."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"yes\n")
    env = project.env | {"PATH": f"{project.env['PATH']}:{Path(sys.executable).parent}"}
    is_endless = line == "hpcctl tunnel"
    command = ["bash", "-ec", f"exec {line}" if is_endless else line]
    settings = {"stdin": terminal, "stdout": -1, "stderr": -1, "text": True}
    with subprocess.Popen(command, cwd=project.folder, env=env, **settings) as shell:
        if is_endless:
            assert "Ctrl-C" in shell.stderr.readline()
            shell.send_signal(signal.SIGINT)
        output, messages = shell.communicate(timeout=600)
    os.close(keyboard)
    os.close(terminal)
    allowed = {0, 3} if "--check" in line else {0}
    assert shell.returncode in allowed, f"{line}\n{output}\n{messages}"
    assert "Traceback" not in messages
    return output
