"""The Retail Prices API. It holds no rows until a test makes some up."""

import re
from urllib.parse import urlencode

from .model import PAGE_SIZE, ApiError, Json, Request, Response

_COMPARISON = r"(\w+) eq '((?:[^']|'')*)'"


def _matches(row: Json, where: str) -> bool:
    """For `and` of comparisons and of bracketed `or`s. Values are case-sensitive."""

    def holds(comparison: str) -> bool:
        if not (found := re.fullmatch(_COMPARISON, comparison)):
            raise ApiError(400, "BadRequest", f"Invalid OData parameters: {comparison}")
        return row[{"priceType": "type"}.get(found[1], found[1])] == found[2].replace("''", "'")

    return all(any(map(holds, part.strip("()").split(" or "))) for part in where.split(" and "))


def handle(request: Request, rows: list[Json]) -> Response:
    found = [row for row in rows if _matches(row, request.query["$filter"])]
    start = int(request.query.get("$skip", 0))
    query = urlencode({**request.query, "$skip": start + PAGE_SIZE})
    more = f"{request.origin}{request.path}?{query}" if start + PAGE_SIZE < len(found) else None
    items = found[start : start + PAGE_SIZE]
    return Response({"Items": items, "NextPageLink": more, "Count": len(items)})
