"""A check is a plain function that reads Azure and yields findings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hpcctl.azure.client import Azure, Json
from hpcctl.site.findings import Finding, KeyPath
from hpcctl.site.layout import Layout


@dataclass(frozen=True)
class Subject:
    layout: Layout
    azure: Azure

    @property
    def region(self) -> str:
        return self.layout.site.location

    @property
    def group(self) -> str:
        return self.azure.group(self.layout.resource_group)

    def route(self, tail: str) -> str:
        return f"{self.azure.subscription}/providers/{tail}"

    def deployed(self, tail: str, api: str) -> Json | None:
        """A resource of the site's group, if it exists in the site's region."""
        found = self.azure.get(f"{self.group}/providers/{tail}", api)
        return found if found and same_region(found["location"], self.region) else None


def same_region(one: str, other: str) -> bool:
    return one.replace(" ", "").lower() == other.replace(" ", "").lower()


Run = Callable[[Subject], Iterator[Finding]]


class Check(NamedTuple):
    topic: str
    path: KeyPath
    run: Run


CHECKS: list[Check] = []


def check(topic: str, *path: str | int) -> Callable[[Run], Run]:
    """`topic` and `path` are for saying that it could not run."""

    def register(run: Run) -> Run:
        CHECKS.append(Check(topic, path, run))
        return run

    return register


def not_checked(topic: str, path: KeyPath, reason: str) -> Finding:
    message = f"not checked: {topic} ({reason})"
    return Finding("warning", "not-checked", path, message, "check this by hand, or go ahead")
