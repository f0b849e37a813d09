"""Managed Lustre's import and export jobs, for which Terraform has no resource."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from hpcctl.azure.client import Azure, AzureError, Json
from hpcctl.catalog.api import LUSTRE_API
from hpcctl.console import say
from hpcctl.errors import HpcctlError
from hpcctl.site.layout import Layout

POLL_SECONDS = 10
_START_POLLS = 30
_ENDED = ("Completed", "CompletedPartial", "Failed", "Canceled", "NotConfigured")


class Job(NamedTuple):
    kind: str
    name: str
    state: str
    detail: str
    started: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def _import_job(item: Json) -> Job:
    status = item["properties"].get("status") or {}
    detail = (
        f"{status.get('totalBlobsImported', 0)} of {status.get('totalBlobsWalked', 0)} blobs, "
        f"{status.get('totalConflicts', 0)} conflicts, {status.get('totalErrors', 0)} errors. "
        f"{status.get('statusMessage') or ''}"
    )
    state, started = status.get("state", "InProgress"), status.get("lastStartedTime", "")
    return Job("import", item["name"], state, detail.strip(), started)


def _export_jobs(body: Json) -> list[Job]:
    return [
        Job(
            "export",
            item.get("filesystemPath", "/"),
            status["state"],
            f"{status.get('percentComplete', 0)}%. {status.get('errorMessage') or ''}".strip(),
            status.get("lastStartedTime", ""),
        )
        for item in (body["properties"].get("hsm") or {}).get("archiveStatus") or []
        if (status := item.get("status"))
    ]


class FileSystem:
    def __init__(self, azure: Azure, layout: Layout, key: str) -> None:
        self._azure = azure
        self.id = (
            f"{azure.group(layout.resource_group)}/providers"
            f"/Microsoft.StorageCache/amlFilesystems/{layout.file_system(key)}"
        )

    def read(self) -> Json:
        if not (body := self._azure.get(self.id, LUSTRE_API)):
            raise HpcctlError(f"there is no file system at {self.id}", "run `hpcctl apply`")
        return body

    def jobs(self) -> list[Job]:
        exports = _export_jobs(self.read())
        imports = map(_import_job, self._azure.items(f"{self.id}/importJobs", LUSTRE_API))
        return sorted([*exports, *imports], key=lambda job: job.started)

    def start_import(self, prefixes: list[str], on_conflict: str) -> Callable[[], Job | None]:
        """Returns a way to ask after the job."""
        path = f"{self.id}/importJobs/hpcctl-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        properties = {"importPrefixes": prefixes, "conflictResolutionMode": on_conflict}
        self._start("PUT", path, {"location": self.read()["location"], "properties": properties})
        return lambda: _import_job(self._azure.call("GET", path, LUSTRE_API))

    def start_export(self, path: str) -> Callable[[], Job | None]:
        # Azure goes on showing the last export for a while, and that must not pass for this one.
        earlier = {job.started for job in _export_jobs(self.read())}
        self._start("POST", f"{self.id}/archive", {"filesystemPath": path})
        return lambda: next(
            (j for j in _export_jobs(self.read()) if j.started not in earlier), None
        )

    def _start(self, method: str, path: str, body: Json) -> None:
        try:
            self._azure.call(method, path, LUSTRE_API, body)
        except AzureError as error:
            if error.status == 409:
                error.hint = "one job runs at a time; `hpcctl lustre status` shows it"
            raise


def follow(ask: Callable[[], Job | None]) -> None:
    """Raises unless the job completes in full."""
    last, unseen = None, 0
    while not ((job := ask()) and job.has_ended):
        unseen += job is None
        if unseen > _START_POLLS:
            raise HpcctlError("Azure has not started the job", "see `hpcctl lustre status`")
        if job and job != last:
            say(f"{job.state}: {job.detail}")
        last = job
        time.sleep(POLL_SECONDS)
    if job.state != "Completed":
        raise HpcctlError(
            f"the {job.kind} ended as {job.state}: {job.detail}",
            "the link's log container has the details",
        )
    say(f"Completed: {job.detail}")
