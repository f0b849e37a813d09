"""The monthly price of each meter in one region."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hpcctl.cost.meters import Meter, Row, Service, Vm, monthly_price
from hpcctl.cost.retail import Retail

_SIZES_AT_ONCE = 10


class Price(NamedTuple):
    monthly: float | None
    reason: str = ""
    """Why there is none."""


class Prices:
    def __init__(self, retail: Retail, region: str) -> None:
        self._retail, self.region = retail, region
        self._by_size: dict[str, list[Row]] = {}
        self._by_product: dict[str, list[Row]] = {}

    def load_sizes(self, meters: Iterable[Meter | None]) -> None:
        """Several to a request, which `of` alone would not do."""
        names = {name for meter in meters if isinstance(meter, Vm) for name in meter.names}
        wanted = sorted(names - self._by_size.keys())
        for start in range(0, len(wanted), _SIZES_AT_ONCE):
            chunk, found = wanted[start : start + _SIZES_AT_ONCE], defaultdict(list)
            sizes = " or ".join(_equals("armSkuName", name) for name in chunk)
            for row in self._retail.rows(
                f"{_scope('Virtual Machines', self.region)} and ({sizes})"
            ):
                found[row["armSkuName"]].append(row)
            self._by_size |= {name: found[name] for name in chunk}

    def of(self, meter: Meter) -> Price:
        if isinstance(meter, Service):
            return _single(filter(meter.matches, self._product_rows(meter)), meter.unit)
        self.load_sizes([meter])
        by_name = (list(filter(meter.matches, self._by_size[name])) for name in meter.names)
        return _single(next(filter(None, by_name), []), "each")

    def _product_rows(self, meter: Service) -> list[Row]:
        scope = _scope(meter.service, "Global" if meter.is_global else self.region)
        where = f"{scope} and {_equals('productName', meter.product)}"
        if where not in self._by_product:
            self._by_product[where] = self._retail.rows(where)
        return self._by_product[where]


def _equals(field: str, value: str) -> str:
    return "{} eq '{}'".format(field, value.replace("'", "''"))


def _scope(service: str, region: str) -> str:
    return f"{_equals('serviceName', service)} and {_equals('armRegionName', region)}"


def _single(rows: Iterable[Row], unit: str) -> Price:
    usable = [row for row in rows if row["type"] == "Consumption" and not row["tier"]]
    prices = {monthly_price(row, unit) for row in usable}
    if len(prices) != 1:
        return Price(None, f"{len(prices)} prices match" if prices else "no price matches")
    if (price := prices.pop()) is None:
        return Price(None, f"it is priced by {usable[0]['unitOfMeasure']}")
    return Price(price) if price > 0 else Price(None, "its listed price is zero")
