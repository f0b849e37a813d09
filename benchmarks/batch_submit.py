"""Times `hpcctl batch submit` against the SDK's `create_tasks`. Exits 1 if a target is missed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from tests.standin.cloud import Cloud
from tests.standin.store import Store
from tests.support.batch import seed
from tests.support.project import HPCCTL, open_project

TASKS = 100_000
SECONDS_PER_REQUEST = 0.05
TIMES_FASTER, MOST_GROWTH_MIB = 3, 10

BASELINE = """
import os, sys
from azure.batch import BatchClient, models
from hpcctl.azure.client import Azure
from hpcctl.azure.environment import resolve

client = BatchClient(sys.argv[1], Azure(resolve(os.environ)))
pool = models.BatchPoolInfo(pool_id="frames")
client.create_job(models.BatchJobCreateOptions(id="job", pool_info=pool))
tasks = [
    models.BatchTaskCreateOptions(id=str(n), command_line=f"python render.py --frame {n}")
    for n in range(int(sys.argv[2]))
]
client.create_tasks("job", tasks)
"""


def main() -> int:
    def ours(number: int) -> list[str]:
        options = ["--yes", "--pool", "frames", "--name", "job", "--array", f"1-{number}"]
        return [*HPCCTL, "batch", "submit", *options, "python", "render.py", "--frame", "{index}"]

    cloud, results = Cloud(Store()), []
    cloud.batch.has_nodes, cloud.batch.seconds_per_request = False, SECONDS_PER_REQUEST
    with tempfile.TemporaryDirectory() as name, open_project(Path(name) / "site", cloud) as project:
        seed(project)
        os.environ.update(project.env)
        ask = [*HPCCTL, "output", "batch.endpoint"]
        endpoint = subprocess.check_output(ask, cwd=project.folder, text=True).strip()
        for label, number, command in [
            ("hpcctl", TASKS // 10, ours(TASKS // 10)),
            ("hpcctl", TASKS, ours(TASKS)),
            ("create_tasks", TASKS, [sys.executable, "-c", BASELINE, endpoint, str(TASKS)]),
        ]:
            results.append(measure(command, project.folder))
            if len(cloud.batch.jobs.pop("job").tasks) != number:
                sys.exit(f"{label} lost tasks")
            print(f"{label:<13}{number:>7} tasks {results[-1][0]:6.1f} s {results[-1][1]:5.0f} MiB")
    (_, few_mib), (seconds, mib), (baseline, _) = results
    print(f"{baseline / seconds:.1f} x")
    return int(baseline / seconds < TIMES_FASTER or mib - few_mib > MOST_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
