"""The storage data plane: its firewall, its logins, and blobs by way of Azurite."""

import base64
import hmac
import http.client
from email.utils import formatdate

from . import blobs
from .model import ACCOUNT_KEY, ApiError, Request, Response, unsupported
from .services import admits_caller, storage_account
from .store import Store

SERVICE_PROPERTIES = b'<?xml version="1.0" encoding="utf-8"?><StorageServiceProperties/>'
SIGNED_HEADERS = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
]


def handle(
    request: Request, store: Store, blob_port: int | None, memory: dict[str, bytes]
) -> Response:
    name, service = request.host.split(".")[:2]
    account = storage_account(store, name)
    if not account:
        raise ApiError(404, "AccountNotFound", f"There is no account {name}.")
    its = account["properties"]
    if not admits_caller(its, its.get("networkAcls")):
        raise ApiError(403, "AuthorizationFailure", "The account's firewall refuses this address.")
    uses_entra = request.headers.get("authorization", "").startswith("Bearer ")
    if not uses_entra and its.get("allowSharedKeyAccess") is False:
        raise ApiError(403, "KeyBasedAuthenticationNotPermitted", "Shared keys are off.")
    wanted = (request.method, request.query.get("restype"), request.query.get("comp"))
    if wanted == ("GET", "service", "properties"):
        return Response(SERVICE_PROPERTIES, headers={"Content-Type": "application/xml"})
    if service != "blob":
        raise unsupported(request)
    if not blob_port:
        return blobs.handle(request, memory)
    # Azurite does not know of the containers that were made through ARM.
    container = request.path.split("/")[1]
    if store.get(f"{account['id']}/blobServices/default/containers/{container}"):
        headers = {"host": request.host, "x-ms-version": "2023-11-03", "x-ms-date": formatdate()}
        target, query = f"/{container}?restype=container", {"restype": "container"}
        create = Request("PUT", request.host, target, f"/{container}", query, headers, b"")
        _forward(create, name, blob_port)
    return _forward(request, name, blob_port)


def _signed(request: Request, account: str) -> dict[str, str]:
    """Azurite takes Entra tokens only over its own HTTPS, so sign with the account's key."""
    headers = {**request.headers, "content-length": str(len(request.body))}
    headers.pop("transfer-encoding", None)
    plain = {**headers, "content-length": str(len(request.body) or "")}
    lines = [request.method, *(plain.get(name, "") for name in SIGNED_HEADERS)]
    lines += [f"{k}:{v}" for k, v in sorted(headers.items()) if k.startswith("x-ms-")]
    lines += [f"/{account}{request.target.partition('?')[0]}"]
    lines += [f"{k.lower()}:{v}" for k, v in sorted(request.query.items())]
    digest = hmac.digest(base64.b64decode(ACCOUNT_KEY), "\n".join(lines).encode(), "sha256")
    return {**headers, "authorization": f"SharedKey {account}:{base64.b64encode(digest).decode()}"}


def _forward(request: Request, account: str, port: int) -> Response:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(request.method, request.target, request.body, _signed(request, account))
        answer = connection.getresponse()
        hop_by_hop = ("connection", "keep-alive", "transfer-encoding")
        headers = {k.title(): v for k, v in answer.getheaders() if k.lower() not in hop_by_hop}
        return Response(answer.read(), answer.status, headers)
    finally:
        connection.close()
