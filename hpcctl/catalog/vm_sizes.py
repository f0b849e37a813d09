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
    gpus: int
    gpu_model: str
    gpu_memory_gib: int
    """Of each."""
    gpu_generation: str
    infiniband_gbps: int
    """In all."""
    quota_family: str
    retired: bool
    retirement_date: str

    @property
    def has_gpu(self) -> bool:
        return self.gpus > 0

    @property
    def infiniband(self) -> bool:
        return self.infiniband_gbps > 0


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
                gpus=int(row["gpu_count"]),
                gpu_model=row["gpu_model"],
                gpu_memory_gib=int(row["gpu_memory_gib"] or 0),
                gpu_generation=row["gpu_architecture"],
                infiniband_gbps=int(row["infiniband_gbps"] or 0),
                quota_family=row["quota_family"],
                retired=row["retired"] == "true",
                retirement_date=row["retirement_date"],
            )
            for row in csv.DictReader(stream)
        }
