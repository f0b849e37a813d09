"""How the constructs are put together for a site."""

from stacks.site import SiteStack

__all__ = ["SiteStack"]
