"""Marketplace terms. They belong to the subscription, so they stay out of every site's state."""

from hpcctl.azure.client import Azure, Json
from hpcctl.catalog.azure import MarketplaceImage

_API = "2015-06-01"


def _path(azure: Azure, image: MarketplaceImage) -> str:
    return (
        f"{azure.subscription}/providers/Microsoft.MarketplaceOrdering/offerTypes/virtualMachine"
        f"/publishers/{image.publisher}/offers/{image.offer}/plans/{image.sku}/agreements/current"
    )


def _read(azure: Azure, image: MarketplaceImage) -> Json:
    return azure.call("GET", _path(azure, image), _API)


def accepted(azure: Azure, image: MarketplaceImage) -> bool:
    return bool(_read(azure, image)["properties"]["accepted"])


def accept(azure: Azure, image: MarketplaceImage) -> None:
    """Azure wants its own answer back, since that carries a signature."""
    terms = _read(azure, image)
    terms["properties"]["accepted"] = True
    azure.call("PUT", _path(azure, image), _API, terms)
