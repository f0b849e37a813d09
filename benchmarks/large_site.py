"""A site with 10 file systems, 10 clusters of 20 queues, 20 Batch pools and 20 GPU pools."""

from pathlib import Path

from ruamel.yaml import YAML

BASE = Path(__file__).parents[1] / "examples" / "lab.yaml"


def write_large_site(file: Path) -> None:
    """With no anchors, which would spare the reader most of its work."""
    yaml = YAML(typ="safe")
    yaml.representer.ignore_aliases = lambda _: True
    site = yaml.load(BASE)
    file_system = {"sku": "AMLFS-Durable-Premium-500", "capacity_tib": 4, "zone": 1}
    queue = {"size": "Standard_HB176rs_v4", "max_nodes": 16, "mpi": True}
    queues = {f"queue{n}": queue | {"default": n == 0} for n in range(20)}
    batch = {"size": "Standard_D16as_v5", "spot_nodes": 50, "autoscale": True, "slots_per_node": 16}
    hours = {"days": ["mon", "tue"], "start": "08:00", "stop": "19:00", "timezone": "Asia/Seoul"}
    gpus = {"size": "Standard_ND96isr_H100_v5", "nodes": 8, "infiniband": True, "schedule": hours}
    site["lustre"] |= {f"files{n}": file_system for n in range(9)}
    site["clusters"] = {f"cluster{n}": {"queues": queues} for n in range(10)}
    site["batch"] = {"pools": {f"tasks{n}": batch for n in range(20)}}
    site["gpu_pools"] = {f"gpus{n}": gpus for n in range(20)}
    yaml.dump(site, file)
