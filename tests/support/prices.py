"""Made-up prices in the Retail Prices API's rows. They are round, so that sums can be checked."""


def row(service, product, sku, meter, price, region, unit="1 Hour", **more):
    names = {"serviceName": service, "productName": product, "skuName": sku, "meterName": meter}
    rest = {"armSkuName": "", "type": "Consumption", "tierMinimumUnits": 0.0, **more}
    return names | rest | {"retailPrice": price, "unitOfMeasure": unit, "armRegionName": region}


def vm(size, price, region):
    """With the rows that must not be taken for it. Spot is a quarter, and Windows twice."""
    name, product = size.replace("_", " "), "Virtual Machines Series"
    kinds = [
        (f"{product} Windows", "", 2),
        (f"{product} Windows", " Spot", 0.5),
        (product, " Low Priority", 0.2),
        ("Series Cloud Services", "", 3),
        (product, " Spot", 0.25),
        (product, "", 1),
    ]
    common = {"region": region, "armSkuName": f"Standard_{size}"}
    rows = [
        row("Virtual Machines", p, name + end, name + end, price * f, **common)
        for p, end, f in kinds
    ]
    return [*rows, rows[-1] | {"type": "Reservation", "retailPrice": 9999}]


def regional(region, factor=1):
    sizes = {"D2s_v5": 0.1, "D4as_v5": 0.2, "D16as_v5": 0.8, "HB176rs_v4": 8}
    sizes |= {"NC24ads_A100_v4": 4, "ND96isr_H100_v5": 100}
    disks, bastion = "Premium SSD Managed Disks", "Azure Bastion"
    lustre = ("Storage", "Azure Managed Lustre")
    return [
        *(item for size, price in sizes.items() for item in vm(size, price * factor, region)),
        row(bastion, bastion, "Standard", "Standard Additional Gateway", 0.1, region),
        row(bastion, bastion, "Standard", "Standard Gateway", 0.3, region),
        row(
            "Virtual Network",
            "IP Addresses",
            "Standard",
            "Standard IPv4 Static Public IP",
            0.01,
            region,
        ),
        row("Storage", disks, "P10 LRS", "P10 LRS Disk Mount", 1, region, "1/Month"),
        row("Storage", disks, "P10 LRS", "P10 LRS Disk", 20, region, "1/Month"),
        row(
            *lustre,
            "AMLFS-Durable-Premium-500",
            "Provisioned Capacity",
            0.001,
            region,
            "1 GiB/Hour",
        ),
        row(
            *lustre,
            "AMLFS-Durable-Premium-250",
            "Provisioned Capacity",
            0.0005,
            region,
            "1 GiB/Hour",
        ),
    ]


GLOBAL = [
    row("NAT Gateway", "NAT Gateway", "Standard", "Standard Data Processed", 0.5, "Global", "1 GB"),
    row("NAT Gateway", "NAT Gateway", "Standard", "Standard Gateway", 0.05, "Global"),
    row(
        "Virtual Network",
        "Virtual Network Private Link",
        "Standard",
        "Standard Private Endpoint",
        0.01,
        "Global",
    ),
]
