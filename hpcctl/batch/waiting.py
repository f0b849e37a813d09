"""Waits for a job, and shows progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from azure.batch import BatchClient

from hpcctl.batch import jobs
from hpcctl.batch.status import Status, job_status, pool_status
from hpcctl.console import say, warn

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.2, 10.0


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yields what advances it. A bar on a terminal; in a log, a line for each tenth."""
    if sys.stderr.isatty():
        bar = click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr)
        with bar:
            yield bar.update
        return
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        if (done + steps) * 10 // total > done * 10 // total:
            say(f"{label} {done + steps}/{total}")
        done += steps

    yield advance


def wait_for(client: BatchClient, name: str) -> Status:
    status = job_status(client, jobs.attempts(client, name))
    pause, shown, told = _FIRST_POLL_SECONDS, 0, set[str]()
    with progress("Finished", status["tasks"] or 1) as advance:
        while True:
            status = job_status(client, jobs.attempts(client, name), exact=True)
            advance(status["succeeded"] + status["failed"] - shown)
            shown = status["succeeded"] + status["failed"]
            if status["state"] in ("completed", "cancelled"):
                return status
            # Otherwise a pool that gets no nodes would look like a long queue.
            for problem in set(pool_status(client, status["pool"])["errors"]) - told:
                warn(f"the pool {status['pool']}: {problem}")
                told.add(problem)
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
