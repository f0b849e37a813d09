"""Blob storage behind the stand-in."""

import os
import re
import subprocess
from contextlib import contextmanager

from tests.standin.model import ACCOUNT_KEY
from tests.support.project import tool


@contextmanager
def azurite(project, account):
    command = [
        tool("node/bin/node"),
        tool("npm/node_modules/azurite/dist/src/blob/main.js"),
        *("--blobHost", "127.0.0.1", "--blobPort", "0", "--inMemoryPersistence", "--silent"),
        *("--skipApiVersionCheck", "--disableTelemetry"),
    ]
    env = {**os.environ, "AZURITE_ACCOUNTS": f"{account}:{ACCOUNT_KEY}"}
    with subprocess.Popen(command, env=env, cwd=project.folder, stdout=-1, text=True) as server:
        try:
            listening = next(line for line in server.stdout if "listens" in line)
            project.cloud.blob_port = int(re.search(r":(\d+)$", listening)[1])
            yield
        finally:
            server.kill()
