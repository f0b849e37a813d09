"""Storage accounts, the state's among them."""

from collections.abc import Iterator

from hpcctl.site.layout import Layout
from hpcctl.site.rules.registry import Problem, rule

_MOST_IP_RULES = 400


@rule()
def suffix_missing(layout: Layout) -> Iterator[Problem]:
    """Account names are unique across Azure, so a default name needs a random ending."""
    unnamed = [key for key, account in layout.accounts.items() if not account.settings.name]
    if unnamed and not layout.site.suffix:
        yield Problem(
            ("suffix",),
            f"the default name of storage.{unnamed[0]} needs a suffix to be unique across Azure",
            "add six random letters or digits, as in `suffix: w4d8n3`, or name each account",
            tuple(("storage", key, "name") for key in unnamed),
        )


@rule("warning")
def unused_locker(layout: Layout) -> Iterator[Problem]:
    """The locker is built only with `cyclecloud`."""
    if layout.site.storage.locker and not layout.site.cyclecloud:
        message = "the locker is not built, because there is no cyclecloud block"
        hint = "add `cyclecloud: {}`, or delete this block"
        yield Problem(("storage", "locker"), message, hint, (("cyclecloud",),))


@rule("warning")
def storage_ip_rules(layout: Layout) -> Iterator[Problem]:
    """A storage firewall holds a limited number of address rules; 400 is unconfirmed."""
    if "data" in layout.accounts and (number := len(layout.storage_ip_rules)) > _MOST_IP_RULES:
        message = f"the data account would need {number} address rules, which may be too many"
        yield Problem(("network", "allowed_ips"), message, "merge addresses into ranges")


@rule()
def state_group(layout: Layout) -> Iterator[Problem]:
    """The state must outlive the site, and a group that still holds it cannot be destroyed."""
    state = layout.site.state
    if state and state.resource_group.lower() == layout.resource_group.lower():
        yield Problem(
            ("state", "resource_group"),
            "the state cannot live in the site's own group",
            f"use {layout.resource_group[:84]}-state",
            (("name",), ("resource_group",)),
        )
