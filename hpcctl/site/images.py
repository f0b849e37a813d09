"""The image of a pool: from the marketplace, or the user's own."""

import re
from typing import Annotated

from pydantic import AfterValidator

from hpcctl.catalog.azure import HPC_IMAGE, MarketplaceImage
from hpcctl.site.findings import shown
from hpcctl.site.values import Text, refusal

_OWN = (
    r"/subscriptions/[0-9a-f-]{36}/resourceGroups/[\w().-]+/providers/Microsoft\.Compute"
    r"/(images/[\w.-]+|galleries/[\w.-]+/images/[\w.-]+(/versions/[\w.-]+)?)"
)


def _image(text: str) -> str:
    if not re.fullmatch(rf"{_OWN}|[\w.-]+(:[\w.-]+){{2,3}}", text, re.I):
        raise refusal(
            f"{shown(text)} is neither publisher:offer:sku[:version] nor an image's id",
            f"use {HPC_IMAGE}",
        )
    return text


Image = Annotated[Text, AfterValidator(_image)]


def marketplace_image(image: str) -> MarketplaceImage | None:
    """None for the user's own."""
    return None if image.startswith("/") else MarketplaceImage(*[*image.split(":"), "latest"][:4])


def family(image: str) -> str:
    """`publisher:offer:sku`, as the catalog spells it."""
    return ":".join(image.lower().split(":")[:3])
