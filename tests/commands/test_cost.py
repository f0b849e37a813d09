import json
from datetime import UTC, datetime

import pytest

from tests.support.commands import invoke
from tests.support.prices import GLOBAL, regional, vm

MONTH = 730


@pytest.fixture
def site(in_cloud, monkeypatch):
    """The base site, with no login."""
    for name in [name for name in in_cloud.env if name.startswith("ARM_")]:
        monkeypatch.delenv(name)
    in_cloud.cloud.prices += GLOBAL + regional("eastus")
    in_cloud.write({"location": "eastus"})
    return in_cloud


def cost(*arguments, status=0):
    return json.loads(invoke("cost", "--json", *arguments, status=status).stdout)


def blocks(report):
    return {line["block"]: (line["idle"], line["full_scale"]) for line in report["blocks"]}


def month(*hourly):
    return pytest.approx(tuple(price * MONTH for price in hourly), abs=0.02)


def test_each_block_of_the_base_site_has_its_own_price(site):
    report = cost()
    hourly = {"bastion": 0.31, "cyclecloud": 0.2, "lustre.scratch": 4.096, "network": 0.06}
    hourly |= {"storage.data": 0.01, "storage.locker": 0.01}
    assert blocks(report) == {block: month(price, price) for block, price in hourly.items()}
    assert report["total"] == {"idle": 3420.78, "full_scale": 3420.78, "unpriced": 0}
    assert report["prices_date"] == f"{datetime.now(UTC):%Y-%m-%d}"
    assert any("skip" in entry["target"] for entry in site.cloud.log)


def test_ceilings_spot_schedules_and_windows_are_honoured(site):
    site.write({"location": "eastus"}, "batch")
    found = blocks(cost())
    assert found["batch.pools.frames"] == month(0, 4 * 0.8 + 10 * 0.2)
    assert found["batch.pools.cfd"] == month(32, 32)

    site.write({"location": "eastus", "jumpbox.os": "windows"}, "gpu")
    found, node = blocks(cost()), 1 + 20 / MONTH
    assert found["gpu_pools.dev"] == month(*[2 * node * 55 / 168] * 2)
    assert found["jumpbox"] == month(0.2, 0.2)


def test_what_has_no_single_price_is_unpriced_and_never_zero(site):
    rows = site.cloud.prices
    rows += vm("D4as_v5", 0.3, "eastus")
    rows[:] = [row for row in rows if row["serviceName"] != "NAT Gateway"]
    next(row for row in rows if row["skuName"].endswith("-500"))["unitOfMeasure"] = "1 Hour"
    next(row for row in rows if row["meterName"] == "Standard Gateway")["retailPrice"] = 0
    report = cost()
    reasons = {line["block"]: line["unpriced"] for line in report["items"] if line["idle"] is None}
    assert reasons == {
        "bastion": "its listed price is zero",
        "cyclecloud": "2 prices match",
        "lustre.scratch": "it is priced by 1 Hour",
        "network": "no price matches",
    }
    assert blocks(report)["cyclecloud"] == (None, None) and report["total"]["unpriced"] == 4
    (total,) = (line for line in invoke("cost").stdout.splitlines() if line.startswith("total"))
    assert "4 items unpriced" in total and "at least 29.20" in total
    assert "unpriced" in invoke("cost", "--max-monthly", 1e9, status=1).stderr
    invoke("cost", "--max-monthly", 30, "--allow-unpriced")


def test_a_limit_gates_ci(site):
    cost("--max-monthly", "3420.78")
    assert cost("--max-monthly", "3420.77", status=1)["total"]["full_scale"] == 3420.78
    invoke("cost", "--max-monthly", "nan", status=2)


def test_regions_are_ranked_and_one_that_lacks_a_price_comes_last(site):
    site.cloud.prices += regional("westeurope", 2) + regional("centralindia", 0.5)
    ranked = cost("--regions", "nowhere, West Europe,centralindia")["regions"]
    assert [line["region"] for line in ranked] == [
        "centralindia",
        "eastus",
        "westeurope",
        "nowhere",
    ]


def test_savings_keep_cores_memory_gpus_and_fabric(site):
    cheap = {"HX176rs": 7, "HB120rs_v3": 1, "E104is_v5": 1, "ND96isr_H200_v5": 90}
    cheap |= {"ND96amsr_A100_v4": 30, "ND96isr_MI300X_v5": 40}
    site.cloud.prices += [row for size, price in cheap.items() for row in vm(size, price, "eastus")]
    pool = {"size": "Standard_HB176-96rs_v4", "dedicated_nodes": 2}
    site.write({"location": "eastus", "batch.pools.cfd": pool}, "gpu")
    found = {
        (line["block"], line["change"].split()[0]): line["saves"] for line in cost()["savings"]
    }
    # The H200 size has less memory, and the others lesser GPUs or another maker's.
    assert found == {
        ("gpu_pools.train", "Spot,"): 16 * 75 * MONTH,
        ("gpu_pools.train", "a"): pytest.approx(1600 * MONTH * 113 / 168),
        ("batch.pools.cfd", "Spot,"): 2 * 6 * MONTH,
        ("batch.pools.cfd", "Standard_HX176rs"): 2 * 1 * MONTH,
    }
    warned = {line["block"] for line in cost()["savings"] if "MPI" in line["change"]}
    assert warned == {"gpu_pools.train"}


def test_prices_are_cached_and_old_ones_serve_with_their_date_if_the_service_fails(site):
    site.fault("prices", method="GET", status=429, retry_after=0)
    first = cost()
    site.cloud.log.clear()
    assert cost() == first and site.cloud.log == []

    for file in (site.folder / ".hpcctl" / "prices").iterdir():
        file.write_text(json.dumps(["2026-01-02T00:00:00+00:00", json.loads(file.read_text())[1]]))
    site.fault("prices", method="GET", status=403)
    stale = invoke("cost")
    assert "prices of 2026-01-02" in stale.stdout and "answered 403" in stale.stderr
    assert cost() == first
    site.fault("prices", method="GET", status=403)
    assert "cannot get prices" in invoke("cost", "--currency", "eur", status=1).stderr
