"""The Azure Retail Prices API, and a cache of its answers. It needs no login."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from hpcctl.cost.meters import Row
from hpcctl.errors import HpcctlError
from hpcctl.files import write_atomically

DEFAULT_URL = "https://prices.azure.com/api/retail/prices"
_FRESH_FOR = timedelta(days=1)
_TEXT_FIELDS = ("productName", "skuName", "meterName", "unitOfMeasure", "armSkuName", "type")


class Retail:
    def __init__(self, url: str, cache: Path, currency: str, *, refresh: bool = False) -> None:
        self.currency = currency
        self.dates: list[datetime] = []
        """When each answer that was used was fetched."""
        self.failure = ""
        """Why old answers were used, if they were."""
        self._url, self._cache, self._refresh = url, cache, refresh
        self._http = requests.Session()
        retry = Retry(total=5, connect=1, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503))
        self._http.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(max_retries=retry))

    def rows(self, where: str) -> list[Row]:
        query = {"api-version": "2023-01-01-preview", "currencyCode": f"'{self.currency}'"}
        query["$filter"] = f"{where} and priceType eq 'Consumption'"
        url = f"{self._url}?{urlencode(query, quote_via=quote, safe='$')}"
        file = self._cache / f"{hashlib.sha256(url.encode()).hexdigest()[:24]}.json"
        kept, now = _read(file), datetime.now(UTC)
        if self._refresh or not kept or not timedelta(0) <= now - kept[0] < _FRESH_FOR:
            try:
                kept = (now, self._fetch(url))
            except (requests.RequestException, ValueError, LookupError, TypeError) as error:
                self.failure = self.failure or _reason(error)
                if not kept:
                    raise HpcctlError(
                        f"cannot get prices from {urlsplit(self._url).netloc}: {self.failure}",
                        "check the network or HTTPS_PROXY, and try again",
                    ) from None
            else:
                with suppress(
                    OSError
                ):  # A folder that cannot be written only goes without a cache.
                    self._cache.parent.mkdir(mode=0o700, exist_ok=True)
                    self._cache.mkdir(exist_ok=True)
                    write_atomically(file, json.dumps([now.isoformat(), kept[1]]).encode())
        self.dates.append(kept[0])
        return kept[1]

    def _fetch(self, first: str) -> list[Row]:
        if self.failure:  # Do not wait for it again with every question.
            raise ValueError(self.failure)
        url: str | None = first
        found, seen = [], set()
        while url:
            if url in seen or urlsplit(url).hostname != urlsplit(first).hostname:
                raise ValueError("the link to the next page is wrong")
            seen.add(url)
            answer = self._http.get(url, timeout=60)
            answer.raise_for_status()
            page = answer.json()
            found += [_row(item) for item in page["Items"]]
            url = page.get("NextPageLink")
        return found


def _row(item: Row) -> Row:
    numbers = {
        "retailPrice": float(item["retailPrice"]),
        "tier": float(item.get("tierMinimumUnits") or 0),
    }
    return {name: str(item.get(name) or "") for name in _TEXT_FIELDS} | numbers


def _read(file: Path) -> tuple[datetime, list[Row]] | None:
    try:
        fetched, rows = json.loads(file.read_bytes())
        return datetime.fromisoformat(fetched), rows
    except (OSError, ValueError, TypeError):
        return None


def _reason(error: Exception) -> str:
    """The library's own messages repeat the whole query."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"it answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.RetryError):
        return "it is busy or failing"
    is_silent = isinstance(error, requests.ConnectionError | requests.Timeout)
    return "it does not answer" if is_silent else f"its answer was not understood: {error}"
