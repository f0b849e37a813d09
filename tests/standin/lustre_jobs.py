"""Lustre's import and archive jobs. Each look at a job moves it one step on."""

import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime

from .model import ApiError, Json, Request, Response
from .store import Store, parent_of, split


@dataclass
class LustreJobs:
    store: Store
    outcome: str = "Completed"
    steps: dict[str, list[Json | None]] = field(default_factory=dict)
    """The statuses still to come, by the id that shows them. None leaves the last one."""

    def route(self, request: Request, path: str) -> Response | None:
        match request.method, [part.lower() for part in split(path)[1]]:
            case "PUT", ["microsoft.storagecache", "amlfilesystems", _, "importjobs", _]:
                self._start(parent_of(path), path, [{"totalBlobsWalked": n} for n in (5, 9)])
                return Response(self.store.put(path, request.json()), 201)
            case "POST", ["microsoft.storagecache", "amlfilesystems", _, "archive"]:
                system = path.rpartition("/")[0]
                self._start(system, system, [{"percentComplete": n} for n in (40, 100)])
                self.steps[system.lower()].insert(0, None)
                return Response({})
            case "GET", _ if self.steps.get(path.lower()):
                self._advance(path)
        return None

    def _start(self, system: str, shown_at: str, progress: list[Json]) -> None:
        if not (self.store.get(system) or {}).get("properties", {}).get("hsm"):
            raise ApiError(400, "InvalidParameter", "The file system has no blob integration.")
        if any(self.steps.values()):
            raise ApiError(409, "Conflict", "Only one job can run at a time.")
        started = {"lastStartedTime": datetime.now(UTC).isoformat()}
        states = zip(("InProgress", self.outcome), progress, strict=True)
        self.steps[shown_at.lower()] = [{"state": s, **started, **more} for s, more in states]

    def _advance(self, path: str) -> None:
        item = copy.deepcopy(self.store.get(path))
        if not (status := self.steps[path.lower()].pop(0)):
            return
        if "hsm" in item["properties"]:
            item["properties"]["hsm"]["archiveStatus"] = [{"filesystemPath": "/", "status": status}]
        else:
            item["properties"]["status"] = status
        self.store.put(item["id"], item)
