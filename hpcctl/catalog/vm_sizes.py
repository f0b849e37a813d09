"""Typed access to vm-sizes.csv, whose last column names the page that each row comes from."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple


class VmSize(NamedTuple):
    name: str
    vcpus: int
    memory_gib: float
    architecture: str
    has_gpu: bool
    infiniband: bool
    quota_family: str
    retired: bool
    retirement_date: str


@cache
def vm_sizes() -> dict[str, VmSize]:
    """By lower-case name."""
    with Path(__file__).with_name("vm-sizes.csv").open(encoding="utf-8", newline="") as stream:
        return {
            row["name"].lower(): VmSize(
                name=row["name"],
                vcpus=int(row["vcpus"]),
                memory_gib=float(row["memory_gib"]),
                architecture=row["architecture"],
                has_gpu=row["gpu_count"] != "0",
                infiniband=row["infiniband_gbps"] not in ("", "0"),
                quota_family=row["quota_family"],
                retired=row["retired"] == "true",
                retirement_date=row["retirement_date"],
            )
            for row in csv.DictReader(stream)
        }
