"""Block blobs in memory, for when no Azurite runs: enough to put, get and look for one."""

import re
from email.utils import formatdate

from .model import Request, Response, unsupported


def handle(request: Request, blobs: dict[str, bytes]) -> Response:
    key = f"https://{request.host.removesuffix(':443')}{request.path}"
    headers = {
        "ETag": '"0x1"',
        "Last-Modified": formatdate(usegmt=True),
        "x-ms-blob-type": "BlockBlob",
    }
    if request.query:
        raise unsupported(request)
    if request.method == "PUT":
        if key in blobs and request.headers.get("if-none-match") == "*":
            return Response(status=409, headers={"x-ms-error-code": "BlobAlreadyExists"})
        blobs[key] = request.body
        return Response(status=201, headers=headers)
    if key not in blobs:
        return Response(status=404, headers={"x-ms-error-code": "BlobNotFound"})
    content = blobs[key]
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("x-ms-range", ""))):
        return Response(content, headers=headers)
    if (start := int(wanted[1])) >= len(content):
        return Response(status=416, headers={"x-ms-error-code": "InvalidRange"})
    part = content[start : int(wanted[2]) + 1]
    span = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
    return Response(part, 206, headers | {"Content-Range": span})
