"""The one boundary at which a site file's text is escaped. A new key needs nothing here."""

from typing import Any, TypeVar

from constructs_lib.text import literal
from hpcctl.site.block import Block

_Block = TypeVar("_Block", bound=Block)


def escaped(block: _Block) -> _Block:
    return block.model_copy(update={name: _escape(value) for name, value in block})


def _escape(value: Any) -> Any:
    match value:
        case str():
            return literal(value)
        case Block():
            return escaped(value)
        case tuple():
            return tuple(map(_escape, value))
        case dict():
            # The keys of blocks become addresses, and a rule keeps them plain.
            return {
                key if isinstance(item, Block) else literal(key): _escape(item)
                for key, item in value.items()
            }
    return value
