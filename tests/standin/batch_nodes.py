"""A Batch node: runs one task as a local process, with no shell. No container is started."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from .model import Json


def run(
    task: Json, job: Json, blobs: dict[str, bytes], is_stopped: Callable[[], bool]
) -> tuple[Json, dict[str, bytes]]:
    """Its execution information, and its log files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "wd"
        folder.mkdir()
        try:
            _download(task, folder, blobs)
            code, failure = _execute(task, job, folder, is_stopped)
        except KeyError:
            code, failure = None, "ResourceContainerNotFound"
        except OSError:
            code, failure = None, "CommandProgramNotFound"
        _upload(task, folder, blobs)
        logs = {file.name: file.read_bytes() for file in Path(name).glob("std*.txt")}
    info: Json = {"result": "failure" if failure else "success"}
    info |= {"exitCode": code} if code is not None else {}
    details = {"category": "usererror", "code": failure, "message": "The task did not succeed"}
    return info | ({"failureInfo": details} if failure else {}), logs


def _execute(
    task: Json, job: Json, folder: Path, is_stopped: Callable[[], bool]
) -> tuple[int, str]:
    settings = [*(job.get("commonEnvironmentSettings") or []), *task.get("environmentSettings", [])]
    several = task.get("multiInstanceSettings") or {"numberOfInstances": 1}
    variables = {item["name"]: item["value"] for item in settings} | {
        "PATH": os.environ["PATH"],
        "AZ_BATCH_JOB_ID": job["id"],
        "AZ_BATCH_TASK_ID": task["id"],
        "AZ_BATCH_HOST_LIST": ",".join(
            f"10.0.0.{4 + n}" for n in range(several["numberOfInstances"])
        ),
    }
    limit = re.fullmatch(r"PT(\d+)S", task["constraints"]["maxWallClockTime"])
    deadline = time.monotonic() + (int(limit[1]) if limit else 600)
    with (folder / "../stdout.txt").open("wb") as out, (folder / "../stderr.txt").open("wb") as err:
        for line in filter(None, (several.get("coordinationCommandLine"), task["commandLine"])):
            options = {"cwd": folder, "env": variables, "stdout": out, "stderr": err}
            child = subprocess.Popen(shlex.split(line), stdin=-3, process_group=0, **options)
            while child.poll() is None:
                if is_stopped() or time.monotonic() > deadline:
                    os.killpg(child.pid, signal.SIGKILL)
                    return 128 - child.wait(), "TaskEnded"
                time.sleep(0.01)
            if child.returncode:
                return child.returncode, "FailureExitCode"
    return 0, ""


def _download(task: Json, folder: Path, blobs: dict[str, bytes]) -> None:
    for source in task.get("resourceFiles") or []:
        if "httpUrl" in source:
            files = {source["filePath"]: blobs[unquote(source["httpUrl"])]}
        else:
            container = source["storageContainerUrl"] + "/"
            wanted = container + source.get("blobPrefix", "")
            files = {
                k.removeprefix(container): v for k, v in list(blobs.items()) if k.startswith(wanted)
            }
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(int(source.get("fileMode", "0770"), 8))


def _upload(task: Json, folder: Path, blobs: dict[str, bytes]) -> None:
    for output in task.get("outputFiles") or []:
        pattern, target = output["filePattern"], output["destination"]["container"]
        is_folder = bool(re.search(r"[*?\[]", pattern))
        for file in folder.glob(pattern):
            name = f"{target['path']}/{file.name}" if is_folder else target["path"]
            blobs[f"{target['containerUrl']}/{name}"] = file.read_bytes()
